# xAPI statements from a learning record store, as JSON, JSON Lines or a flattened table.
defaults:
  - table
  - _self_

platform: xapi  # leaves out the statements that were voided
columns:
  student: [actor.account.name, actor.mbox, actor.mbox_sha1sum, actor.openid,
    actor-account-name, actor-mbox, student, email, Email address, actor.name]
  action: [verb.id, verb-id]
  time: [timestamp, stored]
namesakes_by: [actor.account.homePage, actor-account-homePage]

keep:
  verb.id: {not: ["*/voided"]}
  verb-id: {not: ["*/voided"]}
  actor.objectType: {not: [Group]}  # a team is no student

merge: [id]  # two queries may return one statement
features: []  # the other fields describe the statement itself
history:
  outcomes: [result.success, result.score.scaled, result-success]
graded: auto
optional: [verb.id, verb-id, actor.objectType, id, result.success, result.score.scaled, result-success]
