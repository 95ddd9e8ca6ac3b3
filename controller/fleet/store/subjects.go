package store

// A transaction reaches each subject of the store through a type of its own, as in
// tx.Hosts().Get(name). Such a value lasts as long as its transaction.

// ActivityLog is the log of what operators, enrolments and the controller itself have done.
type ActivityLog struct{ tx *Tx }

// ActivityLog returns the subject of that name.
func (t *Tx) ActivityLog() ActivityLog { return ActivityLog{t} }

// Alerts is the messages that wait for the webhook.
type Alerts struct{ tx *Tx }

// Alerts returns the subject of that name.
func (t *Tx) Alerts() Alerts { return Alerts{t} }

// Assignments is the rows that say which release is meant for which host.
type Assignments struct{ tx *Tx }

// Assignments returns the subject of that name.
func (t *Tx) Assignments() Assignments { return Assignments{t} }

// Blobs is the sealed content of releases, and the listings that name it.
type Blobs struct{ tx *Tx }

// Blobs returns the subject of that name.
func (t *Tx) Blobs() Blobs { return Blobs{t} }

// Counters is the numbers that only rise.
type Counters struct{ tx *Tx }

// Counters returns the subject of that name.
func (t *Tx) Counters() Counters { return Counters{t} }

// Disables is operators' decisions that a host is to run nothing.
type Disables struct{ tx *Tx }

// Disables returns the subject of that name.
func (t *Tx) Disables() Disables { return Disables{t} }

// Drift is the tasks that change a host run after run.
type Drift struct{ tx *Tx }

// Drift returns the subject of that name.
func (t *Tx) Drift() Drift { return Drift{t} }

// Gates is the plan and state of each release's gates, and each host's last request to them.
type Gates struct{ tx *Tx }

// Gates returns the subject of that name.
func (t *Tx) Gates() Gates { return Gates{t} }

// Services is the hosts that may serve a release's delegations without running it.
type Services struct{ tx *Tx }

// Services returns the subject of that name.
func (t *Tx) Services() Services { return Services{t} }

// Leases is the hosts that are in a play with serial.
type Leases struct{ tx *Tx }

// Leases returns the subject of that name.
func (t *Tx) Leases() Leases { return Leases{t} }

// Retries is the hosts that may run a release which their failures have halted.
type Retries struct{ tx *Tx }

// Retries returns the subject of that name.
func (t *Tx) Retries() Retries { return Retries{t} }

// Hosts is the machines that have enrolled.
type Hosts struct{ tx *Tx }

// Hosts returns the subject of that name.
func (t *Tx) Hosts() Hosts { return Hosts{t} }

// Logins is the logins to the web page, and the tickets for them.
type Logins struct{ tx *Tx }

// Logins returns the subject of that name.
func (t *Tx) Logins() Logins { return Logins{t} }

// Manifests is the signed part of each release for each host or pool.
type Manifests struct{ tx *Tx }

// Manifests returns the subject of that name.
func (t *Tx) Manifests() Manifests { return Manifests{t} }

// Operators is the accounts of those who hold an operator token.
type Operators struct{ tx *Tx }

// Operators returns the subject of that name.
func (t *Tx) Operators() Operators { return Operators{t} }

// Releases is the releases that are kept, with the state of their rollouts.
type Releases struct{ tx *Tx }

// Releases returns the subject of that name.
func (t *Tx) Releases() Releases { return Releases{t} }

// Runs is the stored runs of hosts, and their counts over time.
type Runs struct{ tx *Tx }

// Runs returns the subject of that name.
func (t *Tx) Runs() Runs { return Runs{t} }

// Settings is the texts that are about the whole fleet.
type Settings struct{ tx *Tx }

// Settings returns the subject of that name.
func (t *Tx) Settings() Settings { return Settings{t} }

// SharedValues is the facts and results that hosts keep for their peers.
type SharedValues struct{ tx *Tx }

// SharedValues returns the subject of that name.
func (t *Tx) SharedValues() SharedValues { return SharedValues{t} }

// Standings is the assignments of many hosts at once, each with its latest run.
type Standings struct{ tx *Tx }

// Standings returns the subject of that name.
func (t *Tx) Standings() Standings { return Standings{t} }

// Successions is the chain of signing keys.
type Successions struct{ tx *Tx }

// Successions returns the subject of that name.
func (t *Tx) Successions() Successions { return Successions{t} }

// Tokens is the enrolment tokens.
type Tokens struct{ tx *Tx }

// Tokens returns the subject of that name.
func (t *Tx) Tokens() Tokens { return Tokens{t} }
