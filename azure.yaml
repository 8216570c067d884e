name: fleetsync
requiredVersions:
  # Before this version, `azd down` deletes every resource group that the deployment touched, so each source vault's too.
  azd: ">= 1.24.1"
infra:
  provider: bicep
  path: infra
  module: main
services:
  fleetsync:
    project: .
    language: js
    host: function
    # `npm run build` leaves the whole app here, bundled, so nothing is built in Azure.
    dist: dist/functions-app
    remoteBuild: false
