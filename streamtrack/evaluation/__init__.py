"""Simulate runs whose truth is known, and score any detector against the hidden crossing time."""

from streamtrack.evaluation.backtest import Backtest, backtest
from streamtrack.evaluation.evaluator import evaluate_recorded, evaluate_simulated
from streamtrack.evaluation.folds import FleetBacktest, backtest_fleet
from streamtrack.evaluation.lineup import contenders
from streamtrack.evaluation.pooling import backtest_keys
from streamtrack.evaluation.rules import Rule
from streamtrack.evaluation.runs import Limit, Run, recording
from streamtrack.evaluation.scores import Evaluation, Score
from streamtrack.evaluation.simulation import simulate
from streamtrack.evaluation.thresholds import Debounce, Ewma, FixedGain, Tuned, baselines

__all__ = [
    "Backtest",
    "Debounce",
    "Evaluation",
    "Ewma",
    "FixedGain",
    "FleetBacktest",
    "Limit",
    "Rule",
    "Run",
    "Score",
    "Tuned",
    "backtest",
    "backtest_fleet",
    "backtest_keys",
    "baselines",
    "contenders",
    "evaluate_recorded",
    "evaluate_simulated",
    "recording",
    "simulate",
]
