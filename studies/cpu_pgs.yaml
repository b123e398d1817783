# PGS on against off, with the default recipe and the bundled prior. The recipe was tuned on neither clip.
samples: 30e6
evaluate_every: 150e3
trials: 20
stop_at_success: true
seeds: [0, 1, 2, 3, 4]
clips:
  walk: --motion lafan1/walk1_subject2.csv --fps 30 --start 5 --end 15
  pirouette: --motion spinkick_csv/spinkick_motion.csv --fps 30
methods:
  none: --no-pgs
  pgs: ""
