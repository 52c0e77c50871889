#!/usr/bin/python3
"""Builds the specification as one numbered document, and Core alone as another, with pandoc and WeasyPrint."""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from document import Document
from rules import ROOT, SpecError

SUBTITLE = "The objwire specification, version 1"
WHOLE_ABSTRACT = (
    "This document specifies how the payload of an S3 request moves by RDMA, while the request and its response stay "
    "on HTTP. Core describes the protocol that existing products speak. The extensions add discovery, replay "
    "protection, a transport for other cards, cancellation and small reads, and Core needs none of them."
)
CORE_ABSTRACT = (
    "This document specifies how the payload of an S3 request moves by RDMA, while the request and its response stay "
    "on HTTP. It describes the protocol that existing products speak, and the rules that keep it from losing data. "
    "It is complete without objwire's extensions."
)


def read_vectors() -> list[dict[str, Any]]:
    files = [file for role in ("server", "client", "pair") for file in sorted((ROOT / "vectors" / role).glob("*.json"))]
    return [vector for file in files for vector in json.loads(file.read_text())]


def label(vector: dict[str, Any]) -> str:
    return f"{vector['id']} ({vector['role']})"


def anchor(vector: dict[str, Any]) -> str:
    return f"{vector['role']}.{vector['id']}"


def vector_lists(vectors: list[dict[str, Any]]) -> dict[str, str]:
    """Returns, for each rule, a folded list of links to the vectors that cite it."""
    links: dict[str, list[str]] = {}
    for vector in vectors:
        for rule in vector["rules"]:
            links.setdefault(rule, []).append(f'<a href="vectors.html#{anchor(vector)}">{label(vector)}</a>')
    return {
        rule: f"<details><summary>Vectors: {len(own)}</summary>{', '.join(own)}</details>"
        for rule, own in links.items()
    }


def vector_page(vectors: list[dict[str, Any]]) -> str:
    blocks = ["These are the scenarios that the suite runs. `vectors/README.md` describes their format."]
    for vector in vectors:
        rules = ", ".join(f"[{rule}](index.html#{rule})" for rule in vector["rules"])
        fields = [
            f'"{name}": {json.dumps(value, ensure_ascii=False)}'
            for name, value in vector.items()
            if name not in ("id", "role", "rules", "note")
        ]
        blocks.append(f'## {label(vector)} {{id="{anchor(vector)}"}}')
        blocks.append(f"{vector['note']} Rules: {rules}.")
        blocks.append("\n".join(["```", *fields, "```"]))
    return "\n\n".join(blocks)


def write_html(output: Path, markdown: str, title: str, abstract: str | None = None) -> None:
    """Writes one file that needs no other. With an abstract, it gets numbered sections and a table of contents."""
    style = Path(__file__).with_name("style.css").read_text()
    command = ["pandoc", "--from=commonmark+pipe_tables+attributes+fenced_divs", "--standalone", "--wrap=none"]
    command += ["--no-highlight", "--fail-if-warnings", f"--output={output}"]
    command += [f"--metadata=title:{title}", f"--metadata=subtitle:{SUBTITLE}", "--metadata=lang:en"]
    command += ["--metadata=document-css:false", f"--variable=header-includes:<style>\n{style}</style>"]
    if abstract:
        command += ["--number-sections", "--toc", "--toc-depth=2", "--metadata=toc-title:Contents"]
        command += [f"--metadata=abstract:{abstract}"]
    subprocess.run(command, input=markdown, encoding="utf-8", check=True)
    print(f"wrote {output}")


def write_pdf(output: Path, html: Path) -> None:
    subprocess.run(["weasyprint", "--quiet", html, output], check=True)
    print(f"wrote {output}")


def build(folder: Path, with_pdf: bool) -> None:
    vectors = read_vectors()
    whole = Document(ROOT / "spec", core_only=False, rule_footers=vector_lists(vectors))
    core = Document(ROOT / "spec", core_only=True, rule_footers={})
    folder.mkdir(parents=True, exist_ok=True)
    write_html(folder / "index.html", whole.markdown(), "S3 over RDMA", WHOLE_ABSTRACT)
    write_html(folder / "core.html", core.markdown(), "S3 over RDMA: Core", CORE_ABSTRACT)
    write_html(folder / "vectors.html", vector_page(vectors), "Vectors")
    if with_pdf:
        write_pdf(folder / "objwire.pdf", folder / "index.html")
        write_pdf(folder / "objwire-core.pdf", folder / "core.html")


def main() -> str | None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=ROOT / "build/spec", help="by default, build/spec")
    parser.add_argument("--pdf", action="store_true", help="write the PDF files as well as the HTML files")
    arguments = parser.parse_args()
    try:
        build(arguments.folder, arguments.pdf)
    except FileNotFoundError as error:
        return f"{error.filename} was not found. spec/README.md lists the packages that the build needs."
    except subprocess.CalledProcessError as error:
        return f"{error.cmd[0]} failed with exit status {error.returncode}"
    except SpecError as error:
        return str(error)
    return None


if __name__ == "__main__":
    sys.exit(main())
