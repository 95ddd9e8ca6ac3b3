// Package gate is the conversation by which an agent keeps in step with other hosts.
//
// A gate is a point in a run at which the agent must ask before it goes on. Under
// play every task is one. In a standing state there is one only where the play's
// text ties hosts together, as serial, run_once and delegate_to do.
//
// The agent sends a Request and waits for the Reply, for as long as that takes. A
// request has the host's News and at most one Question. A reply is either the answer,
// or a task that another host has delegated. The agent then runs that task, and sends
// its request again with the result.
//
// Whatever one host sends may be a lie. Text that has crossed to another host is data
// and is never rendered, and a play.Grant bounds the variables that it may set there.
package gate
