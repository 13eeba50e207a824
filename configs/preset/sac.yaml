defaults: [_continuous, _self_]
mujoco:
  algo: {initial_temperature: 0.2}
