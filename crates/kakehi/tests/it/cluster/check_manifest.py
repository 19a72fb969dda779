"""Checks a manifest against Kubernetes' own schemas, unknown keys included, and prints it as JSON."""

import json
import sys
from pathlib import Path

import kubernetes_validate
import yaml

items = yaml.safe_load(Path(sys.argv[1]).read_text())["items"]
for item in items:
    kubernetes_validate.validate(item, "1.34", strict=True)
print(json.dumps(items))
