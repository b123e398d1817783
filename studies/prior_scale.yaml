# The size of the prior's corpus, for a GPU. The paper goes up to 60M poses of BONES-SEED; put your largest in `all`.
samples: 500e6
evaluate_every: 10e6
trials: 50
seeds: [0, 1, 2, 3, 4]
priors:
  walks: twist2_gmr --preset paper --mirror
  dances: twist2_gmr g1_moves --preset paper --mirror
  all: twist2_gmr g1_moves lafan1 --preset paper --mirror
  continued: twist2_gmr g1_moves lafan1 --preset paper --mirror --init dances --steps 65000
clips:
  spin_kick: --motion mimickit/g1_spinkick.pkl --recipe beyondmimic
  cartwheel: --motion mimickit/g1_cartwheel.pkl --recipe beyondmimic --no-lead
  flip: --motion wbc_g1_deploy/flip_01.npz --recipe beyondmimic --no-lead
methods:
  none: --reward add --no-pgs
  walks: --reward add --prior walks --set task.pgs.noise=true --set task.pgs.t_eval=0.75
  dances: --reward add --prior dances --set task.pgs.noise=true --set task.pgs.t_eval=0.75
  all: --reward add --prior all --set task.pgs.noise=true --set task.pgs.t_eval=0.75
  continued: --reward add --prior continued --set task.pgs.noise=true --set task.pgs.t_eval=0.75
