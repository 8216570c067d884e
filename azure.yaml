name: fleetsync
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
