"""Measures kgfit beside its peers; docs/benchmarks.md has the method."""

import argparse
import shutil
import tempfile
from pathlib import Path

from benchmarks import tables
from benchmarks.cases import CONTENDERS, PAGE, SECTIONS, Case
from benchmarks.results import Results
from benchmarks.runner import ROOT, Runner


def interpreter(text: str) -> tuple[str, str]:
    name, _, path = text.partition("=")
    if name not in CONTENDERS or not (found := shutil.which(path)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a contender, '=' and an interpreter")
    return name, str(Path(found).absolute())


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add(
        "sections",
        nargs="+",
        choices=[*SECTIONS, "report", "page"],
        help="`report` writes the docs; `page` measures all that they show afresh, and reports",
    )
    add("--seconds", type=float, default=1.2, help="how long a rate is sampled")
    add("--stop-at", type=float, default=10, help="a peer's limit, in kgfit's times to the MRR")
    add("--python", type=interpreter, action="append", default=[], metavar="CONTENDER=PATH")
    add("--results", type=Path, default=ROOT / "benchmarks/results.json", help="merged into")
    add("--page", type=Path, default=ROOT / "docs/benchmarks.md", help="what `report` rewrites")

    cases = [case for section in SECTIONS.values() for case in section.cases]
    add = parser.add_argument_group("run only these").add_argument
    add("--contender", nargs="+", choices=CONTENDERS)
    add("--model", nargs="+", choices=sorted({case.model for case in cases if case.model}))
    add("--data", nargs="+", choices=sorted({case.data for case in cases}))

    add = parser.add_argument_group("change the chosen cases").add_argument
    add("--graph", help="another dataset, by name")
    add("--channels", type=int)
    add("--size", type=int, help="facts a step, a call or a file")
    add("--mrr", type=float)
    return parser


def chosen_cases(section: str, options: argparse.Namespace) -> list[Case]:
    def changed(case: Case) -> Case:
        graph = case.data != "file" and options.graph
        changes = {"data": graph} | {key: vars(options)[key] for key in ("channels", "size", "mrr")}
        # A field that is empty does not apply to the case.
        return case._replace(**{k: new for k, new in changes.items() if new and getattr(case, k)})

    cases = [
        changed(case)
        for case in SECTIONS[section].cases
        if (not case.model or case.model in (options.model or [case.model]))
        and case.data in (options.data or [case.data])
    ]
    return list(dict.fromkeys(cases))


def main() -> None:
    parser = make_parser()
    options = parser.parse_args()
    results, plan = Results(options.results), {}
    if "page" in options.sections:
        results.clear()
        options.sections = [*PAGE, *options.sections, "report"]
    for section in (name for name in options.sections if name in SECTIONS):
        entered = SECTIONS[section].contenders
        contenders = [name for name in entered if name in (options.contender or entered)]
        plan[section] = contenders, chosen_cases(section, options)
        if not all(plan[section]):
            parser.error(f"the filters leave nothing of `{section}`")

    with tempfile.TemporaryDirectory() as folder:
        pythons = dict(options.python)
        runner = Runner(results, Path(folder), pythons, options.seconds, options.stop_at)
        for section, (contenders, cases) in plan.items():
            runner.run(section, contenders, cases)
            print(f"\n{section}\n\n{tables.section(results, section)}\n", flush=True)
    if "report" in options.sections:
        from benchmarks.report import write  # Only this needs matplotlib.

        write(results, options.page)
    print(tables.machine(results, plan or PAGE))


if __name__ == "__main__":
    main()
