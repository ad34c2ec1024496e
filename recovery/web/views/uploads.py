"""Importing uploaded files."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from django.core.files.uploadedfile import UploadedFile
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from recovery.domain import fields
from recovery.domain.errors import BadInput, Refused
from recovery.models import Role
from recovery.selectors.pages import runs_named
from recovery.services import imports
from recovery.web.http import Context, actor_of, require_anywhere, status_of

MAX_NAME_BYTES = 200
MOST_RUNS_SHOWN = 20


@require_http_methods(["GET", "POST"])
def upload(request: HttpRequest) -> HttpResponse:
    context: Context = {"section": "import", "typed": request.POST}
    if request.method == "GET":
        require_anywhere(request, Role.OPERATOR)
        return render(request, "import.html", context)
    try:
        report = _import(request)
    except (BadInput, Refused) as error:
        return render(request, "import.html", context | {"error": error}, status=status_of(error))
    names = sorted({name for file in report.files for name in file.runs})
    runs = runs_named(actor_of(request), names[:MOST_RUNS_SHOWN])
    context |= {"report": report, "runs": runs, "more_runs": len(names) - len(runs)}
    return render(request, "import.html", context, status=400 if any(file.error for file in report.files) else 200)


def _import(request: HttpRequest) -> imports.ImportReport:
    files = request.FILES.getlist("files")
    if not files:
        raise BadInput("choose at least one file")
    given = {name: request.POST.get(name, "").strip() for name in ("workflow", "run")}
    names = {name: fields.within(f"the {name}", fields.name, value) for name, value in given.items() if value}
    with TemporaryDirectory(prefix="recovery-upload-") as folder:
        base = Path(folder)
        return imports.import_paths(actor=actor_of(request), paths=_save(files, base), base=base, **names)


def _save(files: Sequence["UploadedFile[Any]"], base: Path) -> list[Path]:
    """Side by side, since a database is read with its -wal. A second file of one name goes into a folder."""
    seen: Counter[str] = Counter()
    paths = []
    for file in files:
        name = _safe_name(file.name or "")
        seen[name.casefold()] += 1
        copy = seen[name.casefold()]
        path = base / name if copy == 1 else base / f"({copy})" / name
        path.parent.mkdir(exist_ok=True)
        with path.open("wb") as saved:
            saved.writelines(file.chunks())
        paths.append(path)
    return sorted(paths, key=lambda path: (path.parent, path.name))


def _safe_name(name: str) -> str:
    """A long name keeps its end, which tells a file's kind."""
    plain = "".join(each if each.isalnum() or each in " .-_+@" else "_" for each in name)
    return plain.encode()[-MAX_NAME_BYTES:].decode(errors="ignore").strip(". ") or "file"
