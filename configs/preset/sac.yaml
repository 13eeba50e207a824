defaults: [_continuous, _self_]
mujoco:
  algo: {initial_temperature: 0.2}
dm_control:
  algo: {initial_temperature: 0.2}
box2d:
  tasks:
    LunarLanderContinuous: {steps: 400_000}
