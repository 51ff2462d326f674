"""Score a local model: python benchmarks/local [SET ...]"""

import argparse
import json

import bfcl
import estimates
import flights
import reviews
import reviews_speed
import two_calls

from telo_jupyter import Telo
from telo_jupyter.modules.local.named import DEFAULT_MODEL

#: Each takes an application with the resource `Model`, the set's name and the command's
#: arguments. It yields, for each question, whether the model was right and what it did.
SETS = dict.fromkeys(bfcl.FILES, bfcl.run) | {"two-calls": two_calls.run}
SETS |= dict.fromkeys(reviews.WORDINGS, reviews.run) | {"reviews-speed": reviews_speed.run}
SETS |= {"reviews-prompt": reviews.run_prompt}
SETS |= dict.fromkeys(flights.SETS, flights.run)
SETS |= {"estimates": estimates.run}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python benchmarks/local", description=__doc__)
    parser.add_argument("sets", nargs="*", metavar="SET", help=f"default: {' '.join(SETS)}")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--threads", type=int)
    parser.add_argument(
        "--half", choices=["even", "odd"], default="odd", help="tune on even, report odd"
    )
    parser.add_argument("--limit", type=int, help="at most so many of each set, evenly spread")
    arguments = parser.parse_args()
    if unknown := set(arguments.sets) - set(SETS):
        parser.error(f"there is no set {min(unknown)}. Choose from {', '.join(SETS)}.")

    model = {"kind": "Local.Model", "metadata": {"name": "Model"}, "model": arguments.model}
    model |= {"threads": arguments.threads, "options": {"temperature": 0}}
    scores = []
    with Telo(two_calls.TOOLS) as telo:
        telo.declare(json.dumps(model))
        for name in arguments.sets or SETS:
            outcomes = []
            for is_right, details in SETS[name](telo, name, arguments):
                print("right" if is_right else "WRONG", details, flush=True)
                outcomes.append(is_right)
            right, count = sum(outcomes), len(outcomes)
            scores.append(f"{name}: {right} of {count} ({right / count:.0%})")
    print(*scores, sep="\n")


if __name__ == "__main__":
    main()
