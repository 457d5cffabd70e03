defaults: [toy, _self_]
name: wide_toy
_target_: tests.runner.toy.WideToy
width: 1
