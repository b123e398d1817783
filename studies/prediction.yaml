# What the prior's network predicts, for a GPU. `residual` is pfmhr's own.
samples: 500e6
evaluate_every: 10e6
trials: 50
seeds: [0, 1, 2, 3, 4]
priors:
  clean: lafan1 g1_moves --fps 30 --preset paper --mirror --prediction clean
  velocity: lafan1 g1_moves --fps 30 --preset paper --mirror --prediction velocity
  residual: lafan1 g1_moves --fps 30 --preset paper --mirror --prediction residual
clips:
  spin_kick: --motion mimickit/g1_spinkick.pkl --recipe beyondmimic
  cartwheel: --motion mimickit/g1_cartwheel.pkl --recipe beyondmimic --no-lead
  flip: --motion wbc_g1_deploy/flip_01.npz --recipe beyondmimic --no-lead
methods:
  clean: --reward add --prior clean --set task.pgs.noise=true --set task.pgs.t_eval=0.75
  velocity: --reward add --prior velocity --set task.pgs.noise=true --set task.pgs.t_eval=0.75
  residual: --reward add --prior residual --set task.pgs.noise=true --set task.pgs.t_eval=0.75
