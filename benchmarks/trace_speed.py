"""What `trueup trace` costs without replay, as a ratio to the program alone.

    python benchmarks/trace_speed.py PROGRAM.py... [--runs 3]

Each program runs alone and traced in turn, in the current folder, and the best time of each is kept. The
analysis runs beside the program, so the ratio of elapsed times needs a second core to be free. The ratio of
processor times shows what it is on one core.
"""

import argparse
import os
import subprocess
import sys
import time


def seconds(*arguments: str) -> tuple[float, float]:
    """Elapsed and processor time of one Python process with its children."""
    start, used = time.perf_counter(), sum(os.times()[2:4])
    subprocess.run([sys.executable, *arguments], capture_output=True, env={**os.environ, "MPLBACKEND": "Agg"})
    return time.perf_counter() - start, sum(os.times()[2:4]) - used


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="+")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    print("| Program | Alone | Elapsed, traced | Processor time, traced |\n|---|---|---|---|")
    for program in arguments.programs:
        commands = ([program], ["-m", "trueup", "trace", program, "--replay-seconds", "0"])
        runs = [[seconds(*command) for command in commands] for _ in range(arguments.runs)]
        alone, traced = ([min(run[which][kind] for run in runs) for kind in (0, 1)] for which in (0, 1))
        processor = f"{traced[1] / alone[1]:.2f}×" if alone[1] else "unknown"
        print(f"| {program} | {alone[0]:.1f} s | {traced[0] / alone[0]:.2f}× | {processor} |")


if __name__ == "__main__":
    main()
