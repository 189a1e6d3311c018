"""What keeps OMP from reading the user's files, and what kept doctor from asking OMP."""

from collections.abc import Iterator
from pathlib import Path

import yaml

from patchkit.oracle.doctor.answers import Answers
from patchkit.oracle.doctor.findings import Cause, Censor

# Each part of the answers, in the user's words.
_QUESTIONS = {
    "credentials": "which keys and logins it has stored",
    "models": "what it reads from models.yml",
    "options": "which options `omp q` has",
    "command": "where `omp q` searches",
    "chosen": "where `omp q` searches with that choice",
    "settings": "which settings a session has",
    "session": "where a session searches",
    "meanings": "which model a name means",
}


def file_causes(answers: Answers, censor: Censor) -> Iterator[Cause]:
    models = answers.models
    for path in map(Path, answers.unparsed):
        if path.stem in ("config", "models"):
            language, line = "YAML" if path.suffix in (".yml", ".yaml") else "JSON", _line_at_fault(path)
            fault = f"{line} is not valid {language}" if line else f" holds no valid {language} mapping"
            yield Cause("not-selected", f"{path}{fault}.")
    if models and models.error and models.path not in answers.unparsed:
        yield Cause("not-selected", f"OMP discards all of models.yml: {censor(' '.join(models.error.split()))}")
    if models and not models.found and (ignored := Path(models.path).with_suffix(".yaml")).exists():
        yield Cause("not-selected", f"This release does not read {ignored}. Rename it to models.yml.")


def unknowns(answers: Answers, censor: Censor) -> Iterator[Cause]:
    for reason in dict.fromkeys(answers.unasked.values()):
        questions = ", nor ".join(_QUESTIONS[part] for part, why in answers.unasked.items() if why == reason)
        yield Cause("unknown", f"OMP could not be asked {questions}: {censor(reason).rstrip('.')}.")
    for provider, found in answers.discovered.items():
        if not found:
            message = f"The models of {provider} come from discovery, and OMP knows none yet."
            yield Cause("unknown", message, "patchkit doctor --live")


def _line_at_fault(path: Path) -> str:
    """OMP's parser gives no line. Nothing else is taken from this one, whose words would quote the file."""
    try:
        yaml.safe_load(path.read_bytes())
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        if mark := getattr(error, "problem_mark", None):
            return f":{mark.line + 1}"
    return ""
