"""Text is read as kubectl reads it, and what PyYAML has already parsed is read as it was meant."""

import json
import subprocess
import sys

import pytest
import yaml

import reconcile
from reconcile import InvalidInput
from reconcile.testing import deployment
from reconcile.wire.sources import limits

MANIFEST = """\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations:
    {key}: {note}
spec:
  {field}: {replicas}
  strategy: {{rollingUpdate: {{maxSurge: {surge}}}}}
  selector:
    matchLabels: &labels
      app: web
  template:
    metadata:
      labels: *labels
    spec:
      containers:
      - name: app
        image: web:1
        env:
        - name: A
          value: {env}
"""
REFUSED = object()


def manifest(key="note", note="text", field="replicas", replicas=3, surge=1, env="text"):
    return MANIFEST.format(**locals())


def outcome(source, read):
    try:
        return read(json.loads(json.dumps(reconcile.dump(reconcile.load(source).workloads[0]))))
    except InvalidInput:
        return REFUSED


def both_ways(text, read):
    return outcome(text, read), outcome(yaml.safe_load(text), read)


@pytest.mark.parametrize(
    ("scalar", "as_text", "as_parsed"),
    [
        ("2024-05-01T10:00:00Z", "2024-05-01T10:00:00Z", "2024-05-01T10:00:00Z"),
        ("2024-05-01", "2024-05-01", "2024-05-01"),
        ("on", REFUSED, REFUSED),
        ("yes", REFUSED, REFUSED),
        ("y", REFUSED, "y"),
        ("n", REFUSED, "n"),
        ("1e3", REFUSED, "1e3"),
        ("089", REFUSED, "089"),
        ("1234e56", REFUSED, "1234e56"),
        ("1.10", REFUSED, REFUSED),
        ("0123456", REFUSED, REFUSED),
        ("12:30", "12:30", REFUSED),
        ('"on"', "on", "on"),
        ("!!str 1", "1", "1"),
    ],
)
def test_a_scalar_where_a_string_is_due(scalar, as_text, as_parsed):
    def env_of(wire):
        return wire["spec"]["template"]["spec"]["containers"][0]["env"][0]["value"]

    assert both_ways(manifest(note=scalar), lambda wire: wire["metadata"]["annotations"]["note"]) == (
        as_text,
        as_parsed,
    )
    assert both_ways(manifest(env=scalar), env_of) == (as_text, as_parsed)


@pytest.mark.parametrize(
    ("scalar", "as_text", "as_parsed"),
    [
        ("0644", 420, 420),
        ("010", 8, 8),
        ("0x10", 16, 16),
        ("1_0", 10, 10),
        ("0o10", 8, REFUSED),
        ("08", 8, REFUSED),
        ("1e1", 10, REFUSED),
        ("3.0", 3, 3),
        ("2.9", REFUSED, REFUSED),
        ('"3"', REFUSED, REFUSED),
        ("true", REFUSED, REFUSED),
        ("~", 1, 1),
    ],
)
def test_a_scalar_where_a_count_is_due(scalar, as_text, as_parsed):
    assert both_ways(manifest(replicas=scalar), lambda wire: wire["spec"]["replicas"]) == (as_text, as_parsed)


@pytest.mark.parametrize(
    ("key", "as_text", "as_parsed"), [("on", "true", REFUSED), ("y", "true", "y"), ("1", "1", REFUSED)]
)
def test_a_key(key, as_text, as_parsed):
    assert both_ways(manifest(key=key), lambda wire: next(iter(wire["metadata"]["annotations"]))) == (
        as_text,
        as_parsed,
    )


@pytest.mark.parametrize(
    ("note", "expected"),
    [
        ("~", {"note": ""}),
        ("=", {"note": "="}),
        ("<<", {"note": "<<"}),
        ("first\n    note: last", {"note": "last"}),
        ("own\n    <<: {note: merged}", {"note": "merged"}),
        ("x\n    <<: [{a: first}, {a: second}]", {"note": "x", "a": "first"}),
        ("&a one\n    b: &a two\n    c: *a", {"note": "one", "b": "two", "c": "two"}),
        ("text\t# after a tab", {"note": "text"}),
    ],
)
def test_yamls_odd_corners(note, expected):
    assert reconcile.load(manifest(note=note)).workloads[0].metadata.annotations == expected


PLAIN = manifest(note="é 😀")
AS_JSON = json.dumps(yaml.safe_load(PLAIN))
SERVICE = "apiVersion: v1\nkind: Service\nmetadata: {name: web}\n"


@pytest.mark.parametrize(
    "source",
    [
        pytest.param(PLAIN.encode("utf-8-sig"), id="a BOM"),
        pytest.param(PLAIN.replace("\n", "\r\n").encode("utf-16"), id="UTF-16 and CRLF"),
        pytest.param(b"\xfe\xff" + AS_JSON.encode("utf-16-be"), id="JSON in big-endian UTF-16"),
        pytest.param(PLAIN.encode("utf-16-le"), id="UTF-16 without a BOM"),
        pytest.param(PLAIN.encode("utf-32"), id="UTF-32"),
        pytest.param("\ufeff" + AS_JSON, id="a BOM that was decoded"),
        pytest.param(f"---\n# nothing\n---\n{SERVICE}---\n{PLAIN}---\n", id="several documents"),
        pytest.param(
            json.dumps(yaml.safe_load(PLAIN), indent="\t"), id="JSON with tabs and surrogate escapes"
        ),
        pytest.param(
            json.dumps(yaml.safe_load(SERVICE)) + AS_JSON + "\n", id="JSON objects one after another"
        ),
        pytest.param(f'{{"kind": "List", "items": [{AS_JSON}]}}', id="a List"),
        pytest.param(f"[{AS_JSON}]", id="an array"),
        pytest.param(
            json.dumps(yaml.safe_load(PLAIN), ensure_ascii=False)[:-1] + ",} # flow",
            id="YAML that begins as JSON",
        ),
    ],
)
def test_the_ways_in_which_a_file_is_saved(source, run_command):
    assert reconcile.load(source).workloads == reconcile.load(PLAIN).workloads
    assert "create ReplicaSet" in run_command("plan", "-", stdin=source).out


BOMB = "a: &a [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"{name}: &{name} [{', '.join([f'*{before}'] * 9)}]\n"
    for before, name in zip("abcdefghij", "bcdefghijk", strict=True)
)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        pytest.param("", "holds no objects", id="empty"),
        pytest.param("# a comment\n---\n", "holds no objects", id="only comments"),
        pytest.param("web.yaml", "not its name", id="a file name"),
        pytest.param(manifest(note="é").encode("latin-1"), "is not UTF-8 at byte", id="Latin-1"),
        pytest.param(AS_JSON[:-5], "line 1, column .*not valid JSON", id="cut short"),
        pytest.param("a: b\n c: d", "line 2, column .*not valid YAML", id="indentation"),
        pytest.param("a:\n\tb: c", r"in '\\tb: c'", id="a tab, which is shown"),
        pytest.param(
            AS_JSON.replace('"Deployment"', '"Deployment "'), "kind: expected", id="a space in the kind"
        ),
        pytest.param("name: {{ .Values.name }}", "not yet rendered", id="a Helm template"),
        pytest.param("a: &a [*a]", "no anchor", id="an alias of itself"),
        pytest.param(BOMB, "aliases expand to more than", id="an alias bomb"),
        pytest.param("a: " + "[" * 200, "nested more than 100", id="deep YAML"),
        pytest.param('{"a": ' * 100_000, "nested more than 100", id="deep JSON"),
        pytest.param('{"a": ' + "9" * 5000 + "}", "too long", id="a long number"),
        pytest.param('{"a": NaN}', "not finite", id="NaN"),
        pytest.param(
            manifest(note="yes"), r"metadata.annotations\[note\]: .*quote it", id="a flag for a string"
        ),
        pytest.param(
            manifest(surge='"1"'), "maxSurge: expected a whole number, or a percentage", id="a quoted limit"
        ),
        pytest.param(
            manifest(field="replica"), "spec.replica: unknown field; did you mean 'replicas'", id="a typo"
        ),
        pytest.param(
            PLAIN.replace("env:", "imagePullPolcy: Always\n        env:"),
            "did you mean 'imagePullPolicy'",
            id="a typo in a template",
        ),
        pytest.param(
            PLAIN.replace("kind: Deployment", "kind: Deploymnet"),
            "did you mean 'Deployment'",
            id="a typo in the kind",
        ),
        pytest.param(
            PLAIN.replace("apps/v1", "app/v1"), "apiVersion: expected apps/v1", id="a typo in the group"
        ),
        pytest.param(
            PLAIN.replace("apps/v1", "extensions/v1beta1"),
            "no server serves extensions/v1beta1",
            id="a retired version",
        ),
        pytest.param("kind: Template\nobjects: []", "oc process", id="an OpenShift Template"),
    ],
)
def test_refusals(source, message, run_command):
    with pytest.raises(InvalidInput, match=message):
        reconcile.load(source)
    assert run_command("plan", "-", stdin=source, status=2).err.startswith("reconcile: standard input: ")


def test_text_above_the_size_limit_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_TEXT_BYTES", 100)

    with pytest.raises(InvalidInput, match="larger than the limit"):
        reconcile.load(PLAIN)


def test_without_pyyaml_json_is_read_and_yaml_says_what_to_install():
    script = "import sys; sys.modules['yaml'] = None; import reconcile.__main__"

    def run(text):
        return subprocess.run(
            [sys.executable, "-c", script, "plan", "-"], input=text, capture_output=True, encoding="utf-8"
        )

    assert run(json.dumps(deployment())).returncode == 0
    assert "pip install PyYAML" in run(PLAIN).stderr
