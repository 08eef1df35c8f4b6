# Multi-objective optimisers on the pair's front and on ZDT1, by hypervolume and IGD+
# yaml-language-server: $schema=study.schema.json
problem: compare
seed: 0
seeds: 11                    # the fewest that give 95% intervals
budget: {evaluations: 1600}
checks: 3                    # verified fronts for each tenfold of the budget

problems:
  - {name: pair, problem: pair, front: true, films_ohms: [25]}
  - {name: ZDT1, function: zdt1, options: {n_var: 10}}

optimisers:
  - {name: NSGA-II, optimiser: nsga2}
  - {name: NSGA-III, optimiser: nsga3}
  - {name: Optuna NSGA-II, optimiser: optuna-nsga2}
  - {name: Random search, optimiser: random}
