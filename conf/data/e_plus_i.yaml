# @package _global_
data: e_plus_i  # train on everyone: experts and imperfect demonstrators
