"""Running the benchmarks, and printing their tables as Markdown."""

import argparse
import time

import numpy as np
from joblib import Parallel, delayed


def table(title, header, rows):
    """Print a table; floats get three decimals."""
    print(f"\n### {title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)


def table_by_stream(title, names, columns, n_apart=0):
    """Print a column for each stream, and the mean of all but the last `n_apart`.

    A column is a dict, whose keys are the heading and the format of each row.
    """
    n_pooled, rows = len(names) - n_apart, []
    for heading, pattern in columns[0]:
        values = [column[heading, pattern] for column in columns]
        values.insert(n_pooled, np.mean(values[:n_pooled]))
        rows.append([heading, *(format(value, pattern) for value in values)])
    table(title, ["", *names[:n_pooled], "Mean", *names[n_pooled:]], rows)


def beside(ours, quoted, digits=4):
    """Format our figure, with the published one in brackets if there is one."""
    return f"{ours:.{digits}f}" + ("" if quoted is None else f" ({float(quoted):.{digits}f})")


def best_times(*jobs, repeats=5, warms_up=True):
    """Run jobs in turn, and return the least CPU time of each."""
    times = np.empty((repeats + warms_up, len(jobs)))
    for repeat, column in np.ndindex(times.shape):
        began = time.process_time()
        jobs[column]()
        times[repeat, column] = time.process_time() - began
    return times[int(warms_up) :].min(axis=0)


def in_parallel(study, cases, first=()):
    """Return `study(*case)` for each case, on all cores. Name the longest cases as `first`."""
    cases = list(cases)
    order = sorted(range(len(cases)), key=lambda place: cases[place] not in first)
    calls = [case if isinstance(case, tuple) else (case,) for case in cases]
    found = Parallel(n_jobs=-1)(delayed(study)(*calls[place]) for place in order)
    return [found[place] for place in np.argsort(order)]


def print_sections(description, *sections):
    """Run the functions that the command line names, or else all."""
    named = {section.__name__: section for section in sections}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(named)}")
    for name in parser.parse_args().sections or named:
        named[name]()
