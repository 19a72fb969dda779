#!/usr/bin/env bash
# Loads the window of one scheduled time: run.sh '2027-01-02 10:00'
set -euo pipefail
manifest="$(dirname "$0")/sync.yaml"

kubectl apply --filename "$manifest" --selector step=setup
kubectl create configmap kakehi-run --from-literal "at=$1" --dry-run=client --output yaml |
  kubectl apply --filename -

for step in plan work commit; do
  kubectl delete job "kakehi-$step" --ignore-not-found
  kubectl apply --filename "$manifest" --selector "step=$step"
  # A Job gains its first condition when it has succeeded or failed.
  kubectl wait "job/kakehi-$step" --for 'jsonpath={.status.conditions[0].type}' --timeout 24h
  kubectl wait "job/kakehi-$step" --for condition=Complete --timeout 1m
done
kubectl logs job/kakehi-commit
