// Package modules takes each module through its action and a real plugin process:
// check mode touches nothing, a run makes the change, and the next finds none.
package modules
