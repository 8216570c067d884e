#!/bin/bash
# Gives the vault a random sealing key, unless it has one. The key is never printed or put on a command line.
set -euo pipefail

# Only a listing that succeeds shows that there is no key. A new role can take minutes to be honoured.
attempts=0
until names=$(az keyvault secret list --vault-name "$VAULT_NAME" --query '[].name' --output tsv); do
  if ((++attempts == 40)); then
    echo "The vault $VAULT_NAME cannot be listed, so no key was made." >&2
    exit 1
  fi
  sleep 15
done

if grep -qixF "$SECRET_NAME" <<<"$names"; then
  echo "The sealing key exists, and is kept."
  exit 0
fi

file=$(mktemp)
trap 'rm -f "$file"' EXIT
head -c 48 /dev/urandom | base64 | tr -d '\n' >"$file"
az keyvault secret set --vault-name "$VAULT_NAME" --name "$SECRET_NAME" --file "$file" --output none
echo "A sealing key was made."
