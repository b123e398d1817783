# General tracking of all of LAFAN1, for a GPU. For the table by horizon, run `pfmhr evaluate` on each run's policy.
samples: 12e9
evaluate_every: 200e6
trials: 200
horizon: 30
seeds: [0, 1, 2]
priors:
  paper: lafan1 g1_moves --fps 30 --preset paper --mirror --distance
clips:
  lafan1: --motion lafan1 --fps 30 --no-lead --recipe beyondmimic --reward add --inputs 160
methods:
  add: --no-pgs
  add_pdf_hr: --prior paper --score distance
  add_pgs: --prior paper --set task.pgs.noise=true --set task.pgs.t_eval=0.75
