# PGS on against off from random weights, as in the paper, on a walk.
# As there, the policy observes its base, and a run counts once it completes 80% of its trials.
# The recipe's settings were chosen on another walk, without PGS.
samples: 6e6
evaluate_every: 400e3
trials: 20
stop_at_success: true
seeds: [0, 1, 2, 3, 4]
clips:
  walk: --motion lafan1/walk1_subject2.csv --fps 30 --start 5 --end 15
methods:
  none: --from-scratch --inputs 160 --no-pgs
  pgs: --from-scratch --inputs 160
