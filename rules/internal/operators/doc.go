// Package operators finds the request that made a program delete something. It works for any
// controller, such as a GitOps tool or a database operator, and knows none of them by name.
//
// A trigger is a request that a program may react to: the deletion of a custom resource or of its
// definition, or a change to a custom resource's spec. A program's deletion is linked to a trigger
// when the log shows that the program looks after the trigger's object (link.go).
//
// For example, at level Metadata:
//
//	0.0 s  alice     deletes application shop      A trigger.
//	0.1 s  argocd    deletes deployment web        Nothing ties the two yet, so argocd is responsible.
//	4.6 s  argocd    patches application shop      argocd works on the deleted object. It began to
//	                                               delete promptly, so its deletions up to here are alice's.
//	9.0 s  argocd    deletes deployment cart       It comes after argocd's last write to shop, and is its own.
//
// The evidence often comes after the deletion, as it does here. So Remember says from which time on
// answers may have changed, and the caller asks again.
//
// These always hold:
//
//   - An answer depends on what has been remembered, and not on the order in which it came.
//   - Nearness in time links nothing unless the program started promptly and was idle before.
//   - Every table has a limit. What a limit pushes out can only cost a link, never make a false one.
package operators
