# t_eval, p_good, p_bad and alpha, one at a time around the paper's values, for a GPU.
samples: 500e6
evaluate_every: 10e6
trials: 50
seeds: [0, 1, 2, 3, 4]
priors:
  paper: lafan1 g1_moves --fps 30 --preset paper --mirror
clips:
  spin_kick: --motion mimickit/g1_spinkick.pkl --recipe beyondmimic --reward add --prior paper --set task.pgs.noise=true
  cartwheel: --motion mimickit/g1_cartwheel.pkl --recipe beyondmimic --no-lead --reward add --prior paper --set task.pgs.noise=true
  flip: --motion wbc_g1_deploy/flip_01.npz --recipe beyondmimic --no-lead --reward add --prior paper --set task.pgs.noise=true
methods:
  paper: ""
  t_eval_0.5: --set task.pgs.t_eval=0.5
  t_eval_0.65: --set task.pgs.t_eval=0.65
  t_eval_0.85: --set task.pgs.t_eval=0.85
  t_eval_0.95: --set task.pgs.t_eval=0.95
  p_good_0.02: --set task.pgs.p_good=0.02
  p_good_0.1: --set task.pgs.p_good=0.1
  p_good_0.25: --set task.pgs.p_good=0.25
  p_bad_0.001: --set task.pgs.p_bad=0.001
  p_bad_0.03: --set task.pgs.p_bad=0.03
  alpha_0: --set task.pgs.alpha=0
  alpha_0.25: --set task.pgs.alpha=0.25
  alpha_1: --set task.pgs.alpha=1
  alpha_2: --set task.pgs.alpha=2
