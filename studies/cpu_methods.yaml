# The other priors, ADD and the published recipe, on the walk of cpu_pgs.yaml. Both studies can share one --out.
samples: 30e6
evaluate_every: 150e3
trials: 20
stop_at_success: true
seeds: [0, 1, 2]
clips:
  walk: --motion lafan1/walk1_subject2.csv --fps 30 --start 5 --end 15
methods:
  beyondmimic: --recipe beyondmimic --no-pgs
  none: --no-pgs
  pgs: ""
  from_scratch: --from-scratch
  gaussian: --score gaussian
  fm_recon: --score recon
  pdf_hr: --score distance
  direction: --score direction
  add: --reward add --no-pgs
  add_pgs: --reward add
