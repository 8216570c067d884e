import { grant, roles } from 'roles.bicep'

param name string
param location string
param tags object
param principalId string
param recover bool

var secretName = 'fleetsync-sealing-key'

resource vault 'Microsoft.KeyVault/vaults@2023-07-01' = {
  name: name
  location: location
  tags: tags
  properties: {
    // A deleted vault keeps its name for 90 days, and cannot be purged.
    createMode: recover ? 'recover' : 'default'
    tenantId: tenant().tenantId
    sku: { family: 'A', name: 'standard' }
    enableRbacAuthorization: true
    enableSoftDelete: true
    // Without the key, no stored credential can ever be opened again.
    enablePurgeProtection: true
  }
}

resource readKey 'Microsoft.Authorization/roleAssignments@2022-04-01' = {
  name: guid(vault.id, principalId, roles.keyVaultSecretsUser)
  scope: vault
  properties: grant(roles.keyVaultSecretsUser, principalId)
}

// An identity apart, so that the app can read its key and never change it.
resource keyMaker 'Microsoft.ManagedIdentity/userAssignedIdentities@2023-01-31' = {
  name: '${name}-key-maker'
  location: location
  tags: tags
}

resource writeKey 'Microsoft.Authorization/roleAssignments@2022-04-01' = {
  name: guid(vault.id, keyMaker.id, roles.keyVaultSecretsOfficer)
  scope: vault
  properties: grant(roles.keyVaultSecretsOfficer, keyMaker.properties.principalId)
}

// A script, because a secret declared here would be written anew by every deployment.
resource makeKey 'Microsoft.Resources/deploymentScripts@2023-08-01' = {
  name: '${name}-make-key'
  location: location
  tags: tags
  kind: 'AzureCLI'
  identity: { type: 'UserAssigned', userAssignedIdentities: { '${keyMaker.id}': {} } }
  properties: {
    azCliVersion: '2.64.0'
    scriptContent: loadTextContent('make-sealing-key.sh')
    environmentVariables: [
      { name: 'VAULT_NAME', value: vault.name }
      { name: 'SECRET_NAME', value: secretName }
    ]
    timeout: 'PT20M'
    retentionInterval: 'PT1H'
    cleanupPreference: 'Always'
  }
  dependsOn: [writeKey]
}

output keyUri string = '${vault.properties.vaultUri}secrets/${secretName}'
