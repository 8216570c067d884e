param location string
param tags object
param busId string
param insightsId string
param emails string[]

// Each trace is one line of JSON, whose message is matched whole.
var logAlerts = [
  {
    name: 'fleetsync-failed-syncs'
    description: 'A secret sync, or another resource, has begun to fail. Its status says why.'
    severity: 2
    messages: ['A pass failed.']
  }
  {
    name: 'fleetsync-service-faults'
    description: 'fleetsync could not start, or gave work up.'
    severity: 1
    messages: ['fleetsync could not start.', 'A job was given up.']
  }
]

resource recipients 'Microsoft.Insights/actionGroups@2023-01-01' = {
  name: 'fleetsync'
  location: 'global'
  tags: tags
  properties: {
    groupShortName: 'fleetsync'
    enabled: true
    emailReceivers: [for email in emails: { name: email, emailAddress: email, useCommonAlertSchema: true }]
  }
}

resource deadLetters 'Microsoft.Insights/metricAlerts@2018-03-01' = {
  name: 'fleetsync-dead-letters'
  location: 'global'
  tags: tags
  properties: {
    description: 'A queue or a subscription holds dead letters.'
    enabled: true
    severity: 1
    scopes: [busId]
    evaluationFrequency: 'PT5M'
    windowSize: 'PT15M'
    criteria: {
      'odata.type': 'Microsoft.Azure.Monitor.SingleResourceMultipleMetricCriteria'
      allOf: [
        {
          name: 'dead-letters'
          criterionType: 'StaticThresholdCriterion'
          metricName: 'DeadletteredMessages'
          dimensions: [{ name: 'EntityName', operator: 'Include', values: ['*'] }]
          timeAggregation: 'Maximum'
          operator: 'GreaterThan'
          threshold: 0
        }
      ]
    }
    actions: [{ actionGroupId: recipients.id }]
  }
}

resource logRules 'Microsoft.Insights/scheduledQueryRules@2022-06-15' = [
  for alert in logAlerts: {
    name: alert.name
    location: location
    tags: tags
    properties: {
      description: alert.description
      enabled: true
      severity: alert.severity
      scopes: [insightsId]
      evaluationFrequency: 'PT5M'
      windowSize: 'PT15M'
      // A failure is logged once, as it begins, so a quiet log does not mean that it is over.
      autoMitigate: false
      muteActionsDuration: 'PT15M'
      // The table does not exist until the app has logged.
      skipQueryValidation: true
      criteria: {
        allOf: [
          {
            query: 'traces | extend line = parse_json(message) | where tostring(line.message) in (dynamic(${string(alert.messages)})) | project timestamp, resource = tostring(line.resourceId), error = line.error'
            timeAggregation: 'Count'
            operator: 'GreaterThan'
            threshold: 0
          }
        ]
      }
      actions: { actionGroups: [recipients.id] }
    }
  }
]
