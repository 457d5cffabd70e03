app_name: halide
header: Settings are key=value pairs, in any order. docs/configuration.md describes each.
footer: |
  -m, --multirun     sweep over values with commas, such as seed=0,1,2
  --cfg job          print every job's settings and stop
  --config-dir DIR   also take presets from DIR/method, DIR/dataset and DIR/experiment
  hydra.run.dir=DIR  where a run goes; hydra.sweep.dir=DIR for a sweep
  --hydra-help       Hydra's other flags
template: |
  ${hydra.help.header}

  == Presets (group=name) ==
  $APP_CONFIG_GROUPS
  == Settings (key.path=value) ==
  $CONFIG
  == Flags ==
  ${hydra.help.footer}
