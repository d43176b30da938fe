"""The recipes in deploy/, checked without a Docker engine or a cluster."""

import json
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path

import pytest
import yaml

from gccm_xr.cli.parser import parse

DEPLOY = Path(__file__).parents[1] / "deploy"
CRD = "dask_kubernetes/operator/deployment/helm/dask-kubernetes-operator/crds/daskcluster.yaml"


def load(name):
    return list(yaml.safe_load_all((DEPLOY / name).read_text()))


(COMPOSE,) = load("compose.yaml")
CLUSTER, POLICY = load("kubernetes/cluster.yaml")
(JOB,) = load("kubernetes/job.yaml")
SCHEDULER, WORKER = CLUSTER["spec"]["scheduler"], CLUSTER["spec"]["worker"]


def arguments(pod):
    return pod["spec"]["containers"][0]["args"]


def test_compose_exposes_nothing():
    assert COMPOSE["networks"] == {"default": {"internal": True}}
    for service in COMPOSE["services"].values():
        assert not service.keys() & {"ports", "network_mode", "networks"}


def test_kubernetes_admits_only_the_cluster_its_job_and_the_operator():
    own = {"dask.org/cluster-name": CLUSTER["metadata"]["name"]}
    assert SCHEDULER["service"]["type"] == "ClusterIP"
    assert POLICY["spec"]["podSelector"]["matchLabels"] == own
    (rule,) = POLICY["spec"]["ingress"]
    assert [peer["podSelector"]["matchLabels"] for peer in rule["from"]] == [
        own,
        JOB["spec"]["template"]["metadata"]["labels"],
        {"app.kubernetes.io/name": "dask-kubernetes-operator"},
    ]


def test_the_job_is_a_valid_command_for_that_cluster():
    program, *words = arguments(JOB["spec"]["template"])
    ports = {port["name"]: port["port"] for port in SCHEDULER["service"]["ports"]}
    address = f"tcp://{CLUSTER['metadata']['name']}-scheduler:{ports['tcp-comm']}"
    assert (program, parse(words)["scheduler"]) == ("gccm-xr", address)


@pytest.mark.parametrize(
    "command",
    [
        *(COMPOSE["services"][name]["command"] for name in ("scheduler", "worker")),
        *map(arguments, (SCHEDULER, WORKER)),
    ],
)
def test_dask_accepts_its_arguments(command):
    from distributed.cli import dask_scheduler, dask_worker

    _, role, *words = command
    program = {"scheduler": dask_scheduler, "worker": dask_worker}[role].main
    # Unknown options are left over for a preloaded module, rather than refused.
    parsed = program.make_context(role, words).params
    assert (parsed["dashboard"], parsed["preload_argv"]) == (False, ())
    if role == "worker":
        assert (parsed["nthreads"], parsed["memory_limit"]) == (1, "1.5GB")


def misspelt(document, key):
    return json.loads(json.dumps(document).replace(f'"{key}":', f'"{key[:-1]}":'))


@pytest.mark.slow
def test_compose_follows_its_specification(tmp_path):
    def check(path):
        command = ["-m", "check_jsonschema", "--builtin-schema", "vendor.compose-spec", path]
        return subprocess.run([sys.executable, *command], capture_output=True, text=True)

    checked = check(DEPLOY / "compose.yaml")
    assert checked.returncode == 0, checked.stdout
    (tmp_path / "bad.json").write_text(json.dumps(misspelt(COMPOSE, "depends_on")))
    assert "'depends_o' was unexpected" in check(tmp_path / "bad.json").stdout


@pytest.mark.slow
def test_the_cluster_follows_the_operators_schema():
    import jsonschema

    crd = yaml.safe_load(distribution("dask-kubernetes").locate_file(CRD).read_text())
    (version,) = crd["spec"]["versions"]
    assert CLUSTER["apiVersion"] == f"{crd['spec']['group']}/{version['name']}"
    validator = jsonschema.Draft4Validator(version["schema"]["openAPIV3Schema"])
    validator.validate(CLUSTER)
    with pytest.raises(jsonschema.ValidationError, match="'containers' is a required"):
        validator.validate(misspelt(CLUSTER, "containers"))


def core(kind, spec):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": "gccm-xr"}, "spec": spec}


# The operator's schema lets unknown keys through, so its parts are checked as what they become.
@pytest.mark.slow
@pytest.mark.parametrize(
    ("manifest", "key"),
    [
        (JOB, "envFrom"),
        (POLICY, "ingress"),
        (core("Pod", SCHEDULER["spec"]), "readinessProbe"),
        (core("Pod", WORKER["spec"]), "limits"),
        (core("Service", SCHEDULER["service"]), "selector"),
    ],
)
def test_kubernetes_objects_are_strictly_valid(manifest, key):
    from kubernetes_validate import ValidationError, validate

    validate(manifest, "1.33", strict=True)
    with pytest.raises(ValidationError, match=f"'{key[:-1]}' was unexpected"):
        validate(misspelt(manifest, key), "1.33", strict=True)
