name: search
problem: search
seed: 0
variables:
  width:
    range: [0.5, 4.0]
    log: false
    integer: false
  gap:
    range: [0.1, 1.0]
    log: true
    integer: false
  turns:
    range: [1.0, 6.0]
    log: false
    integer: true
  laminate:
    log: false
    integer: false
    choices: [FR4, RO4003C]
objectives:
- {minimise: mismatch}
constraints:
- {quantity: length, max: 4.5}
evaluator:
  gap_mm: 0.0
  function: mine.py:mismatch
  options: {}
  version: ''
search:
  optimiser: tpe
  population: 8
  options: {startup_trials: 10, candidates: 24}
  evaluations: 16
