"""Compare the exactly optimal rule, confidence=0.5, with eta*, and see confidence=0.95 keep its promise.

python examples/optimal_rule.py [--runs 10000]
"""

import argparse

from streamtrack import Model, Tracker
from streamtrack.evaluation import FixedGain, evaluate_simulated

SETTINGS = [(1, 1, 100), (0.5, 2, 50), (0.2, 1, 10), (0.1, 1, 5), (0.05, 2, 2)]

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("--runs", type=int, default=10_000)
options = parser.parse_args()

print("| s | e | L | raw | clock | eta* | confidence 0.5 | confidence 0.95: early | its mean delay |")
print("| --- " * 9 + "|")
for drift, epsilon, level in SETTINGS:
    model = Model.standard(drift, epsilon)
    rules = {
        "raw": FixedGain(1),
        "clock": FixedGain(0, model),
        "eta*": Tracker(above=level, model=model),
        "median": Tracker(above=level, model=model, confidence=0.5),
        "sure": Tracker(above=level, model=model, confidence=0.95),
    }
    *scores, sure = evaluate_simulated(rules, model, above=level, runs=options.runs).values()
    errors = " | ".join(f"{score.mae:.2f} ± {score.standard_error:.2f}" for score in scores)
    print(f"| {drift} | {epsilon} | {level} | {errors} | {sure.early:.1%} | {sure.delay:.1f} |", flush=True)
