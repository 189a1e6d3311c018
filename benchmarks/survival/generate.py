"""Generate the cases: python -m benchmarks.survival.generate --seed 1 cases.jsonl"""

import argparse
import itertools
import random
from collections import Counter, defaultdict
from pathlib import Path
from typing import TypeVar

from . import edits
from .absorbed import absorbed_hunks
from .cases import ABSORBED, APPLY, CLASSES, REFUSE, Case, Splice, render_patch, write_cases
from .hunks import Hunk, carry
from .outline import outline
from .releases import PAIRS, TUI_PAIRS, load
from .truth import DISTINCTIVE, Upgrade, files_by_line

T = TypeVar("T")
Site = tuple[str, int, str]  # path, line index, kind of edit
HUNK_COUNTS = (1, 1, 1, 1, 2, 2, 2, 3, 3, 4)
SPACING = 8  # lines between sites, so that each is a hunk of its own


class Sampler:
    """Draws user patches for one pair of releases."""

    def __init__(self, upgrade: Upgrade, rng: random.Random) -> None:
        self.upgrade, self.rng = upgrade, rng
        self.sites: list[Site] = []
        self.in_file: dict[str, list[Site]] = defaultdict(list)
        self.imports: dict[str, list[Site]] = defaultdict(list)
        for path in upgrade.changed:
            source = outline(upgrade.base[path])
            for index in range(len(source.lines) if source.lines[-1] == "" else 0):
                kinds = [k for k in edits.kinds(source, index) if k != "use" or self.imports[path]]
                if kinds == ["import"]:
                    self.imports[path].append((path, index, "import"))
                elif kinds:
                    self.sites.append((path, index, rng.choice(kinds)))
                    self.in_file[path].append(self.sites[-1])

    def carry(self, site: Site) -> Hunk | None:
        """Return the site's hunk, or None if its truth is arguable."""
        return carry(self.upgrade, *site, tag=f"user{site[1]}")

    def patch(self, first: Site, easy_extras: bool) -> list[Hunk] | None:
        """Grow a patch of 1 to 4 hunks around a site; None if any of it is arguable."""
        sites, wanted = [first], self.rng.choice(HUNK_COUNTS)
        partner = {"use": self.imports[first[0]], "import": self.in_file[first[0]]}.get(first[2])
        for _ in range(40):
            needs_partner = partner is not None and len(sites) == 1
            if len(sites) >= wanted and not needs_partner:
                break
            pool = partner if needs_partner else self.rng.choice([self.in_file[first[0]]] * 3 + [self.sites])
            if not pool:
                return None
            site = self.rng.choice(pool)
            if (site[2] == "use") != (needs_partner and first[2] == "import"):
                continue
            if any(path == site[0] and abs(index - site[1]) < SPACING for path, index, _ in sites):
                continue
            if not easy_extras or ((hunk := self.carry(site)) and hunk.label == "offset"):
                sites.append(site)
        hunks = [hunk for site in sites if (hunk := self.carry(site))]
        if len(hunks) < len(sites) or (partner is not None and len(hunks) == 1):
            return None
        if partner is not None and len({s.path for hunk in hunks[:2] for s in hunk.on_target}) > 1:
            return None  # the use moved away from its import
        return hunks

    def case(self, suite: str, hunks: list[Hunk]) -> Case:
        """Turn hunks into a case."""
        label = max((hunk.label for hunk in hunks), key=CLASSES.index)
        return build_case(
            suite, label, *self.upgrade.versions,
            splices=[hunk.on_base for hunk in hunks],
            expected=None if label in REFUSE else [hunk.on_target for hunk in hunks],
            sites=[(hunk.on_base.path, hunk.index, hunk.kind, hunk.label) for hunk in hunks],
            rng=self.rng,
        )  # fmt: skip


def build_case(
    suite: str,
    label: str,
    base: str,
    target: str,
    splices: list[Splice],
    expected: list[list[Splice]] | None,
    sites: list[tuple[str, int, str, str]],
    rng: random.Random,
) -> Case:
    """Render the patch and cut the trees down to its files, look-alikes and bystanders."""
    old, new = load(base), load(target)
    manifests = (path for path in new if path.endswith("package.json"))
    files = {*manifests, *(s.path for s in splices), *(s[0].path for s in expected or [])}
    votes: Counter[str] = Counter()
    for path, index, _, _ in sites:
        keys = outline(old[path]).keys
        for at in range(max(0, index - 3), min(len(keys), index + 4)):
            if at == index or len(keys[at]) >= DISTINCTIVE:
                votes.update(sorted(set(files_by_line(target).get(keys[at], []))))
    files.update(path for path, _ in votes.most_common(10))
    for pool in (sorted(new.keys() - old.keys()), sorted(old.keys() - new.keys()), list(new)):
        files.update(rng.sample(pool, min(len(pool), 4)))
    return Case("", suite, label, base, target, render_patch(old, splices), expected, sites, sorted(files))


def _interleave(groups: list[list[T]]) -> list[T]:
    return [item for row in itertools.zip_longest(*groups) for item in row if item is not None]


def natural_cases(sampler: Sampler, count: int) -> list[Case]:
    """Draw sites uniformly from the changed files, and report how many draws were arguable."""
    cases: list[Case] = []
    draws = 0
    while len(cases) < count:
        draws += 1
        if hunks := sampler.patch(sampler.rng.choice(sampler.sites), easy_extras=False):
            cases.append(sampler.case("natural", hunks))
    print(f"  natural: kept {count} of {draws} draws")
    return cases


def class_cases(sampler: Sampler, count: int, later: str | None) -> dict[str, list[Case]]:
    """Draw up to `count` cases of each class, at most two from any one file."""
    upgrade, rng = sampler.upgrade, sampler.rng
    found: dict[str, list[Case]] = defaultdict(list)
    used: Counter[tuple[str, str]] = Counter()
    sites = sampler.sites + [site for group in sampler.imports.values() for site in group]
    rng.shuffle(sites)

    def wanted(label: str, path: str) -> bool:
        return len(found[label]) < count and used[label, path] < 2

    for site in sites:
        hunk = sampler.carry(site)
        if hunk and wanted(hunk.label, site[0]) and (hunks := sampler.patch(site, easy_extras=True)):
            used[hunk.label, site[0]] += 1
            found[hunk.label].append(sampler.case("class", hunks))
    upstream = list(absorbed_hunks(upgrade, later, rng))
    rng.shuffle(upstream)
    for label, target, splices in upstream:
        path, start = splices[0][:2]
        if wanted(label, path):
            used[label, path] += 1
            where = [(path, start, "upstream", label)]
            found[label].append(build_case("class", label, upgrade.versions[0], target, splices, [], where, rng))
    return found


def generate(pairs: dict[tuple[str, str], str | None], seed: int, per_pair: int, per_class: int) -> list[Case]:
    """Return the natural suite followed by the per-class suite."""
    cases: list[Case] = []
    by_pair: list[dict[str, list[Case]]] = []
    for (base, target), later in pairs.items():
        upgrade = Upgrade(base, target)
        vanished = sum(path not in upgrade.target for path in upgrade.changed)
        print(
            f"{base} -> {target}: {len(upgrade.base) - 1} files, {len(upgrade.changed) - vanished} modified, "
            f"{len(upgrade.renames)} renamed, {vanished - len(upgrade.renames)} vanished, "
            f"{len(upgrade.target.keys() - upgrade.base.keys() - set(upgrade.renames.values()))} added"
        )
        sampler = Sampler(upgrade, random.Random(f"{seed} {base} {target}"))
        cases += natural_cases(sampler, per_pair)
        by_pair.append(class_cases(sampler, per_class, later))
    for label in APPLY + REFUSE + ABSORBED:
        cases += _interleave([found[label] for found in by_pair])[:per_class]
    return [Case(**{**vars(case), "id": f"s{seed}-{number:04}"}) for number, case in enumerate(cases)]


def main() -> None:
    """Command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--per-pair", type=int, default=70, help="natural cases for each release pair")
    parser.add_argument("--per-class", type=int, default=30)
    parser.add_argument("--tui", action="store_true", help="only 18.2.3 to 18.2.9, with pi-tui in the trees")
    args = parser.parse_args()
    cases = generate(TUI_PAIRS if args.tui else PAIRS, args.seed, args.per_pair, args.per_class)
    write_cases(args.output, cases)
    for suite in ("natural", "class"):
        print(suite, dict(Counter(case.label for case in cases if case.suite == suite).most_common()))


if __name__ == "__main__":
    main()
