package catalog

import "krikri/protocol/play"

// setupFacts names the facts of setup that have no prefix.
var setupFacts = []string{"_ansible_facts_gathered", "gather_subset", "module_setup"}

// dest is the usual Destination.
var dest = []string{"dest"}

// table holds the modules that have any trait, by full name.
var table = map[string]Traits{
	// Commands.
	Builtin + "command":           {FreeForm: true, RawParams: true},
	Builtin + "shell":             {FreeForm: true, RawParams: true},
	"ansible.windows.win_command": {FreeForm: true, RawParams: true},
	"ansible.windows.win_shell":   {FreeForm: true, RawParams: true},
	Builtin + "raw":               {FreeForm: true, RawParams: true, Direct: true},
	Builtin + "reboot":            {Direct: true, Reboots: true},

	// Modules that move files between the control machine and the host.
	Builtin + "assemble":  {Source: "src", SourceDir: "files", sendsSource: unlessRemoteByDefault, lists: ifRemoteByDefault, flat: always},
	Builtin + "copy":      {Source: "src", SourceDir: "files", sendsSource: unlessRemote, lists: ifRemote, keepsLinks: unlessLinksAreFollowed},
	Builtin + "fetch":     {Fetches: true},
	Builtin + "template":  {Source: "src", SourceDir: "templates", sendsSource: always, RendersSource: true},
	"ansible.posix.patch": {Source: "src", SourceDir: "files", sendsSource: unlessRemote},
	Builtin + "unarchive": {
		Source: "src", SourceDir: "files", sendsSource: unlessRemoteOrUncopied,
		runsOnEachHost: always, Destination: dest, Downloads: true,
	},
	Builtin + "script": {
		Source: "cmd", SourceDir: "files", sendsSource: always,
		FreeForm: true, RawParams: true, Direct: true,
	},
	Builtin + "uri": {
		Source: "src", SourceDir: "files", sendsSource: unlessRemote, sendsForm: ifMultipartForm,
		UsesNetwork: true, asyncWithSource: true,
		runsOnEachHost: ifOnlyAsks, Destination: dest, Downloads: true,
	},
	"ansible.posix.synchronize": {
		Source: "src", SourceDir: "files", sendsSource: ifPushedFromHere, pulls: ifPullMode,
		SendsAsItLies: true, lists: always, keepsLinks: unlessLinksAreCopied,
	},
	"community.general.archive": {lists: always},

	// Modules that look at the host, or prepare a place for a download.
	Builtin + "file":                {runsOnEachHost: ifPreparesPlace, Destination: []string{"path", "dest", "name"}, touches: ifTouchedNow, nameIsPath: true},
	Builtin + "find":                {runsOnEachHost: always, lists: always, flat: unlessRecursive, nameIsPath: true, LooksAt: []string{"paths", "path", "name"}},
	Builtin + "ping":                {runsOnEachHost: always},
	Builtin + "slurp":               {runsOnEachHost: always, LooksAt: []string{"src", "path"}},
	Builtin + "stat":                {runsOnEachHost: always, Describes: true, nameIsPath: true, LooksAt: []string{"path", "dest", "name"}},
	Builtin + "tempfile":            {runsOnEachHost: always, Destination: []string{"path"}},
	Builtin + "wait_for":            {runsOnEachHost: always, Repeatable: true},
	Builtin + "wait_for_connection": {runsOnEachHost: always, Repeatable: true},

	// Modules that give facts.
	Builtin + "gather_facts":  {GivesFacts: true, OtherFacts: setupFacts, GathersFacts: true, runsOnEachHost: always},
	Builtin + "setup":         {GivesFacts: true, OtherFacts: setupFacts, GathersFacts: true, runsOnEachHost: always},
	Builtin + "getent":        {GivesFacts: true, OtherFacts: []string{"getent_*"}, runsOnEachHost: always},
	Builtin + "hostname":      {GivesFacts: true},
	Builtin + "mount_facts":   {GivesFacts: true, OtherFacts: []string{"aggregate_mounts", "mount_points"}},
	Builtin + "package_facts": {GivesFacts: true, OtherFacts: []string{"packages"}},
	Builtin + "service_facts": {GivesFacts: true, OtherFacts: []string{"services"}},

	// Modules that download.
	Builtin + "apt":            {UsesNetwork: true},
	Builtin + "apt_repository": {UsesNetwork: true},
	Builtin + "dnf":            {UsesNetwork: true},
	Builtin + "dnf5":           {UsesNetwork: true},
	Builtin + "get_url":        {UsesNetwork: true, runsOnEachHost: always, Destination: dest, Downloads: true},
	Builtin + "git":            {UsesNetwork: true},
	Builtin + "package":        {UsesNetwork: true},
	Builtin + "pip":            {UsesNetwork: true},
	Builtin + "subversion":     {UsesNetwork: true},
	Builtin + "yum":            {UsesNetwork: true},

	// Actions that the executor runs itself.
	Builtin + "add_host":               {Inside: true, Once: true, RawParams: true, RawDict: true, AddsHost: true},
	Builtin + "assert":                 {Inside: true, Evaluates: true, runsOnEachHost: always, Unevaluated: "that", Stops: true},
	Builtin + "debug":                  {Inside: true, Evaluates: true, runsOnEachHost: always, Terse: true, Expression: "var"},
	Builtin + "fail":                   {Inside: true, runsOnEachHost: always, Stops: true},
	Builtin + "group_by":               {Inside: true, runsOnEachHost: always, RawParams: true, RawDict: true, GroupsHost: true},
	Builtin + "include_vars":           {Inside: true, Evaluates: true, runsOnEachHost: always, RawParams: true, Store: AsIncluded, SourceDir: "vars"},
	Builtin + "pause":                  {Inside: true, runsOnEachHost: always, Once: true, Repeatable: true, prompts: unlessTimed},
	Builtin + "set_fact":               {Inside: true, runsOnEachHost: always, RawParams: true, RawDict: true, Store: AsSet},
	Builtin + "set_stats":              {Inside: true, runsOnEachHost: always},
	Builtin + "validate_argument_spec": {Inside: true, Evaluates: true, runsOnEachHost: always},

	// Statements that are written like modules.
	Builtin + "import_playbook": {ImportsPlaybook: true},
	Builtin + "import_role":     {Kind: play.ImportRole, Inside: true, runsOnEachHost: always, RawParams: true},
	Builtin + "import_tasks":    {Kind: play.ImportTasks, Inside: true, runsOnEachHost: always, RawParams: true},
	Builtin + "include_role":    {Kind: play.IncludeRole, Inside: true, runsOnEachHost: always, RawParams: true},
	Builtin + "include_tasks":   {Kind: play.IncludeTasks, Inside: true, runsOnEachHost: always, RawParams: true},
	Builtin + "meta":            {Kind: play.Meta, Inside: true, runsOnEachHost: always, RawParams: true},
}

// MetaTraits describes what a meta task does, as far as the publisher must know.
type MetaTraits struct {
	// EndsPlay is set if it ends the play, or the batch, for all hosts.
	EndsPlay bool
	// EndsHost and EndsRole are set if it ends the play, or the role, for its own host.
	EndsHost, EndsRole bool
	// ClearsErrors and ClearsFacts are set if it clears those of all hosts.
	ClearsErrors, ClearsFacts bool
	// RefreshesInventory is set if it reads the inventory's sources again.
	RefreshesInventory bool
}

var metaTable = map[string]MetaTraits{
	"clear_facts":       {ClearsFacts: true},
	"clear_host_errors": {ClearsErrors: true},
	"end_batch":         {EndsPlay: true},
	"end_host":          {EndsHost: true},
	"end_role":          {EndsRole: true},
	"end_play":          {EndsPlay: true},
	"refresh_inventory": {RefreshesInventory: true},
}

// OfMeta returns the traits of a meta task, given its text.
func OfMeta(action string) MetaTraits { return metaTable[action] }
