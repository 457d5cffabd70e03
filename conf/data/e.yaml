# @package _global_
data: e  # train on the experts alone
