name: toy
_target_: tests.runner.toy.Toy
noise: 0.1
fault: none
