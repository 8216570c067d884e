param location string
param tags object
param busId string
param queueNames string[]
param sweepSeconds int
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

var sweepMessage = 'A sweep has begun.'

// Of the windows that a rule may have, those that hold three sweeps. None does if sweeps are over 16 hours apart.
var sweepWindows = filter(
  [
    { seconds: 1800, duration: 'PT30M' }
    { seconds: 7200, duration: 'PT2H' }
    { seconds: 21600, duration: 'PT6H' }
    { seconds: 172800, duration: 'P2D' }
  ],
  window => window.seconds >= 3 * sweepSeconds
)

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

// This rule and the next need no instance to run, so they fire for a service that does nothing at all.
resource backlog 'Microsoft.Insights/metricAlerts@2018-03-01' = {
  name: 'fleetsync-backlog'
  location: 'global'
  tags: tags
  properties: {
    description: 'A queue has not been empty for 15 minutes, so its workers may not be running. Run fleetsync doctor --url.'
    enabled: true
    severity: 1
    scopes: [busId]
    evaluationFrequency: 'PT5M'
    windowSize: 'PT15M'
    criteria: {
      'odata.type': 'Microsoft.Azure.Monitor.SingleResourceMultipleMetricCriteria'
      allOf: [
        {
          name: 'backlog'
          criterionType: 'StaticThresholdCriterion'
          // Messages that are scheduled for later do not count among these.
          metricName: 'ActiveMessages'
          dimensions: [{ name: 'EntityName', operator: 'Include', values: queueNames }]
          timeAggregation: 'Minimum'
          operator: 'GreaterThan'
          threshold: 0
        }
      ]
    }
    actions: [{ actionGroupId: recipients.id }]
  }
}

resource sweepStopped 'Microsoft.Insights/scheduledQueryRules@2022-06-15' = {
  name: 'fleetsync-sweep-stopped'
  location: location
  tags: tags
  properties: {
    description: 'No sweep has begun, so the timer or the workers have stopped. Run fleetsync doctor --url.'
    enabled: !empty(sweepWindows)
    severity: 1
    scopes: [insightsId]
    evaluationFrequency: 'PT15M'
    windowSize: sweepWindows[?0].?duration ?? 'P2D'
    autoMitigate: true
    skipQueryValidation: true
    criteria: {
      allOf: [
        {
          query: 'traces | where tostring(parse_json(message).message) == "${sweepMessage}"'
          timeAggregation: 'Count'
          operator: 'LessThan'
          threshold: 1
        }
      ]
    }
    actions: { actionGroups: [recipients.id] }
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
