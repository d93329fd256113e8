"""Annotation sessions: everything that a user interface can do with a project.

| Module | Holds |
| --- | --- |
| `protocol` | `Workbench`, the interface that user interfaces are written against |
| `views` | the plain values that go in and out of it |
| `keys` | the keys of commands and labels, which both annotators share |
| `session` | what local and remote workbenches share: the current item and the timer |
| `local` | the workbench for a project on this machine; the remote one is `server.client` |
| `assignments` | issuing an item or a page, applying actions to it, and undo |
| `dispatcher` | which item an annotator gets next |
| `open_assignments` | the assignments that a session holds, their leases and their views |
| `actions` | saving answers, time, notes and splits through the ledger |
| `drafts` | unsaved changes, kept for the same annotator |
| `queues` | the queues of ranked items, one for each rate of pay |
| `ranker` | the code that fills a queue, and everything else that needs the model |
| `page_ranking` | choosing and valuing pages of items that share a class |
| `model_worker` | running the ranker in this process or in a child process |
| `overview` | the project's settings, progress and guidelines as one annotator sees them |
"""
