package config

import (
	"strings"

	"krikri/protocol/catalog"
)

type kind uint8

const (
	text kind = iota
	flag
	number
	words // separated by commas
	path
	commaPaths
	colonPaths
)

// setting is one row of the tables.
type setting struct {
	name       string // as the config lookup knows it
	env        string // the variable, after ANSIBLE_
	commonEnv  string // a variable that other programs read too; as in Ansible, it beats env
	ini        string // its spellings in the file: key for [defaults], or section.key
	kind       kind
	field      any    // where it goes in a Config
	fallback   string // $HOME stands for ANSIBLE_HOME
	choices    string
	harmless   bool   // no value is worth a warning
	ofPlugin   bool   // it is a plugin's option, which the config lookup does not know
	deprecated string // Ansible's reason, if it warns of the setting
}

const managedIsDeprecated = "The `ansible_managed` variable can be set just like any other variable, or a different variable can be used.\n" +
	"Alternatives: Set the `ansible_managed` variable, or use any custom variable in templates. This feature will be removed from ansible-core version 2.23."

func plugins(family string) string {
	return "$HOME/plugins/" + family + ":/usr/share/ansible/plugins/" + family
}

// honoured lists the settings that take effect, bound to the fields of c.
func honoured(c *Config) []setting {
	return []setting{
		{name: "ANSIBLE_HOME", env: "HOME", ini: "home", kind: path, field: &c.Home, fallback: "~/.ansible"},
		{name: "DEFAULT_HOST_LIST", env: "INVENTORY", ini: "inventory", kind: commaPaths, field: &c.Inventory, fallback: "/etc/ansible/hosts"},
		{name: "DEFAULT_ROLES_PATH", env: "ROLES_PATH", ini: "roles_path", kind: colonPaths, field: &c.RolesPath, fallback: "$HOME/roles:/usr/share/ansible/roles:/etc/ansible/roles"},
		{name: "COLLECTIONS_PATHS", env: "COLLECTIONS_PATH", ini: "collections_path", kind: colonPaths, field: &c.CollectionsPath, fallback: "$HOME/collections:/usr/share/ansible/collections"},
		{name: "DEFAULT_MODULE_PATH", env: "LIBRARY", ini: "library", kind: colonPaths, field: &c.Library, fallback: plugins("modules")},
		{name: "DEFAULT_MODULE_UTILS_PATH", env: "MODULE_UTILS", ini: "module_utils", kind: colonPaths, field: &c.ModuleUtils, fallback: plugins("module_utils")},
		{name: "DEFAULT_FILTER_PLUGIN_PATH", env: "FILTER_PLUGINS", ini: "filter_plugins", kind: colonPaths, field: &c.FilterPlugins, fallback: plugins("filter")},
		{name: "DEFAULT_TEST_PLUGIN_PATH", env: "TEST_PLUGINS", ini: "test_plugins", kind: colonPaths, field: &c.TestPlugins, fallback: plugins("test")},
		{name: "DEFAULT_LOOKUP_PLUGIN_PATH", env: "LOOKUP_PLUGINS", ini: "lookup_plugins", kind: colonPaths, field: &c.LookupPlugins, fallback: plugins("lookup")},
		{name: "VALIDATE_ACTION_GROUP_METADATA", env: "VALIDATE_ACTION_GROUP_METADATA", ini: "validate_action_group_metadata", kind: flag, field: &c.ValidateGroupMetadata, fallback: "true"},
		{name: "DEFAULT_ACTION_PLUGIN_PATH", env: "ACTION_PLUGINS", ini: "action_plugins", kind: colonPaths, field: &c.ActionPlugins, fallback: plugins("action")},
		{name: "DEFAULT_VARS_PLUGIN_PATH", env: "VARS_PLUGINS", ini: "vars_plugins", kind: colonPaths, field: &c.VarsPlugins, fallback: plugins("vars")},
		{name: "VARIABLE_PLUGINS_ENABLED", env: "VARS_ENABLED", ini: "vars_plugins_enabled", kind: words, field: &c.EnabledVarsPlugins, fallback: "host_group_vars"},
		{name: "PLUGIN_FILTERS_CFG", ini: "plugin_filters_cfg", kind: path, field: &c.PluginFilters},
		{name: "PLAYBOOK_DIR", env: "PLAYBOOK_DIR", ini: "playbook_dir", kind: path, field: &c.PlaybookDir},
		{name: "YAML_FILENAME_EXTENSIONS", env: "YAML_FILENAME_EXT", ini: "yaml_valid_extensions", kind: words, field: &c.YAMLExtensions, fallback: ".yml,.yaml,.json"},
		{name: "DEFAULT_FORKS", env: "FORKS", ini: "forks", kind: number, field: &c.Forks, fallback: "5"},
		{name: "DEFAULT_HASH_BEHAVIOUR", env: "HASH_BEHAVIOUR", ini: "hash_behaviour", kind: text, field: &c.HashBehaviour, fallback: "replace", choices: "replace merge"},
		{name: "DEFAULT_GATHERING", env: "GATHERING", ini: "gathering", kind: text, field: &c.Gathering, fallback: "implicit", choices: "implicit explicit smart"},
		{name: "DUPLICATE_YAML_DICT_KEY", env: "DUPLICATE_YAML_DICT_KEY", ini: "duplicate_dict_key", kind: text, field: &c.DuplicateDictKey, fallback: "warn", choices: "warn error ignore"},
		{name: "DEFAULT_FORCE_HANDLERS", env: "FORCE_HANDLERS", ini: "force_handlers", kind: flag, field: &c.ForceHandlers},
		{name: "ANY_ERRORS_FATAL", env: "ANY_ERRORS_FATAL", ini: "any_errors_fatal", kind: flag, field: &c.AnyErrorsFatal},
		{name: "ERROR_ON_MISSING_HANDLER", env: "ERROR_ON_MISSING_HANDLER", ini: "error_on_missing_handler", kind: flag, field: &c.ErrorOnMissingHandler, fallback: "true"},
		{name: "INJECT_FACTS_AS_VARS", env: "INJECT_FACT_VARS", ini: "inject_facts_as_vars", kind: flag, field: &c.InjectFactsAsVars, fallback: "true"},
		{name: "DEFAULT_PRIVATE_ROLE_VARS", env: "PRIVATE_ROLE_VARS", ini: "private_role_vars", kind: flag, field: &c.PrivateRoleVars},
		{name: "DEFAULT_JINJA2_EXTENSIONS", env: "JINJA2_EXTENSIONS", ini: "jinja2_extensions", kind: words, field: &c.Jinja2Extensions},
		{name: "ALLOW_BROKEN_CONDITIONALS", env: "ALLOW_BROKEN_CONDITIONALS", ini: "allow_broken_conditionals", kind: flag, field: &c.AllowBrokenConditionals},
		{name: "DEFAULT_MANAGED_STR", ini: "ansible_managed", kind: text, field: &c.AnsibleManaged, fallback: "Ansible managed", deprecated: managedIsDeprecated},
		{name: "DEFAULT_STRATEGY", env: "STRATEGY", ini: "strategy", kind: text, field: &c.Strategy, fallback: "linear"},
		{name: "ENABLE_TASK_DEBUGGER", env: "ENABLE_TASK_DEBUGGER", ini: "enable_task_debugger", kind: flag, field: &c.TaskDebugger},
		{name: "TASK_DEBUGGER_IGNORE_ERRORS", env: "TASK_DEBUGGER_IGNORE_ERRORS", ini: "task_debugger_ignore_errors", kind: flag, field: &c.DebuggerHeedsIgnoreErrors, fallback: "true"},
		{name: "DEFAULT_TRANSPORT", env: "TRANSPORT", ini: "transport", kind: text, field: &c.Transport, fallback: "ssh"},
		{name: "DEFAULT_REMOTE_USER", env: "REMOTE_USER", ini: "remote_user", kind: text, field: &c.RemoteUser},
		{name: "DEFAULT_BECOME", env: "BECOME", ini: "privilege_escalation.become", kind: flag, field: &c.Become},
		{name: "DEFAULT_BECOME_USER", env: "BECOME_USER", ini: "privilege_escalation.become_user", kind: text, field: &c.BecomeUser, fallback: "root"},
		{name: "DEFAULT_BECOME_METHOD", env: "BECOME_METHOD", ini: "privilege_escalation.become_method", kind: text, field: &c.BecomeMethod, fallback: "sudo"},
		{name: "DEFAULT_BECOME_EXE", env: "BECOME_EXE", ini: "privilege_escalation.become_exe", kind: text, field: &c.BecomeExe},
		{name: "DEFAULT_BECOME_FLAGS", env: "BECOME_FLAGS", ini: "privilege_escalation.become_flags", kind: text, field: &c.BecomeFlags},
		{name: "INTERPRETER_PYTHON", env: "PYTHON_INTERPRETER", ini: "interpreter_python", kind: text, field: &c.InterpreterPython, fallback: "auto"},
		{name: "TASK_TIMEOUT", env: "TASK_TIMEOUT", ini: "task_timeout", kind: number, field: &c.TaskTimeout, fallback: "0"},
		{name: "DEFAULT_POLL_INTERVAL", env: "POLL_INTERVAL", ini: "poll_interval", kind: number, field: &c.PollInterval, fallback: "15"},
		{name: "DEFAULT_NO_LOG", env: "NO_LOG", ini: "no_log", kind: flag, field: &c.NoLog},
		{name: "DEFAULT_VERBOSITY", env: "VERBOSITY", ini: "verbosity", kind: number, field: &c.Verbosity, fallback: "0"},
		{name: "TAGS_RUN", env: "RUN_TAGS", ini: "tags.run", kind: words, field: &c.TagsRun},
		{name: "TAGS_SKIP", env: "SKIP_TAGS", ini: "tags.skip", kind: words, field: &c.TagsSkip},
		{name: "DIFF_ALWAYS", env: "DIFF_ALWAYS", ini: "diff.always", kind: flag, field: &c.DiffAlways},
		{name: "DIFF_CONTEXT", env: "DIFF_CONTEXT", ini: "diff.context", kind: number, field: &c.DiffContext, fallback: "3"},
		{name: "DISPLAY_SKIPPED_HOSTS", env: "DISPLAY_SKIPPED_HOSTS", ini: "display_skipped_hosts", kind: flag, field: &c.DisplaySkippedHosts, fallback: "true"},
		{name: "DISPLAY_OK_HOSTS", env: "DISPLAY_OK_HOSTS", ini: "display_ok_hosts", kind: flag, field: &c.DisplayOkHosts, fallback: "true"},
		{name: "DISPLAY_FAILED_STDERR", env: "DISPLAY_FAILED_STDERR", ini: "display_failed_stderr", kind: flag, field: &c.DisplayFailedStderr},
		{name: "DISPLAY_ARGS_TO_STDOUT", env: "DISPLAY_ARGS_TO_STDOUT", ini: "display_args_to_stdout", kind: flag, field: &c.DisplayArgsToStdout},
		{name: "SHOW_CUSTOM_STATS", env: "SHOW_CUSTOM_STATS", ini: "show_custom_stats", kind: flag, field: &c.ShowCustomStats},
		{name: "SHOW_TASK_PATH_ON_FAILURE", env: "SHOW_TASK_PATH_ON_FAILURE", ini: "show_task_path_on_failure", kind: flag, field: &c.ShowTaskPathOnFailure},
		{name: "CHECK_MODE_MARKERS", env: "CHECK_MODE_MARKERS", ini: "check_mode_markers", kind: flag, field: &c.CheckModeMarkers},
		{name: "CALLBACK_RESULT_FORMAT", env: "CALLBACK_RESULT_FORMAT", ini: "callback_result_format", kind: text, field: &c.ResultFormat, fallback: "json", choices: "json yaml"},
		{name: "DEFAULT_STDOUT_CALLBACK", env: "STDOUT_CALLBACK", ini: "stdout_callback", kind: text, field: &c.StdoutCallback, fallback: "default"},
		{name: "DEFAULT_LOAD_CALLBACK_PLUGINS", env: "LOAD_CALLBACK_PLUGINS", ini: "bin_ansible_callbacks", kind: flag, field: &c.CallbacksInExec},
		{name: "CALLBACKS_ENABLED", env: "CALLBACKS_ENABLED", ini: "callbacks_enabled", kind: words, field: &c.CallbacksEnabled},
		{name: "DEFAULT_CALLBACK_PLUGIN_PATH", env: "CALLBACK_PLUGINS", ini: "callback_plugins", kind: colonPaths, field: &c.CallbackPlugins, fallback: plugins("callback")},
		{name: "json_indent", env: "JSON_INDENT", ini: "json_indent", kind: text, field: &c.JSONIndent, fallback: "4", ofPlugin: true},
		{name: "output_limit", commonEnv: "PROFILE_TASKS_TASK_OUTPUT_LIMIT", ini: "callback_profile_tasks.task_output_limit", kind: text, field: &c.ProfileLimit, fallback: "20", ofPlugin: true},
		{name: "sort_order", commonEnv: "PROFILE_TASKS_SORT_ORDER", ini: "callback_profile_tasks.sort_order", kind: text, field: &c.ProfileOrder, fallback: "descending", ofPlugin: true},
		{name: "summary_only", commonEnv: "PROFILE_TASKS_SUMMARY_ONLY", ini: "callback_profile_tasks.summary_only", kind: flag, field: &c.ProfileSummaryOnly, ofPlugin: true},
		{name: "CACHE_PLUGIN", env: "CACHE_PLUGIN", ini: "fact_caching", kind: text, field: &c.CachePlugin, fallback: "memory"},
		{name: "CACHE_PLUGIN_TIMEOUT", env: "CACHE_PLUGIN_TIMEOUT", ini: "fact_caching_timeout", kind: number, field: &c.CacheTimeout, fallback: "86400"},
		{name: "_uri", env: "CACHE_PLUGIN_CONNECTION", ini: "fact_caching_connection", kind: path, field: &c.CacheDir, ofPlugin: true},
		{name: "_prefix", env: "CACHE_PLUGIN_PREFIX", ini: "fact_caching_prefix", kind: text, field: &c.CachePrefix, ofPlugin: true},
		{name: "DEPRECATION_WARNINGS", env: "DEPRECATION_WARNINGS", ini: "deprecation_warnings", kind: flag, field: &c.DeprecationWarnings, fallback: "true"},
		{name: "ANSIBLE_NOCOLOR", env: "NOCOLOR", ini: "nocolor", kind: flag, field: &c.NoColor},
		{name: "ANSIBLE_FORCE_COLOR", env: "FORCE_COLOR", ini: "force_color", kind: flag, field: &c.ForceColor},
		{name: "DEFAULT_LOG_PATH", env: "LOG_PATH", ini: "log_path", kind: path, field: &c.LogPath},
		{name: "DEFAULT_VAULT_PASSWORD_FILE", env: "VAULT_PASSWORD_FILE", ini: "vault_password_file", kind: path, field: &c.VaultPasswordFile},
		{name: "DEFAULT_VAULT_IDENTITY", env: "VAULT_IDENTITY", ini: "vault_identity", kind: text, field: &c.VaultIdentity, fallback: "default"},
		{name: "DEFAULT_VAULT_IDENTITY_LIST", env: "VAULT_IDENTITY_LIST", ini: "vault_identity_list", kind: words, field: &c.VaultIdentityList},
		{name: "DEFAULT_VAULT_ID_MATCH", env: "VAULT_ID_MATCH", ini: "vault_id_match", kind: flag, field: &c.VaultIDMatch},
		{name: "DEFAULT_VAULT_ENCRYPT_IDENTITY", env: "VAULT_ENCRYPT_IDENTITY", ini: "vault_encrypt_identity", kind: text, field: &c.VaultEncryptIdentity},
		{name: "VAULT_ENCRYPT_SALT", env: "VAULT_ENCRYPT_SALT", ini: "vault_encrypt_salt", kind: text, field: &c.VaultEncryptSalt},
		{name: "EDITOR", env: "EDITOR", commonEnv: "EDITOR", ini: "editor", kind: text, field: &c.Editor, fallback: "vi"},
		{name: "PAGER", env: "PAGER", commonEnv: "PAGER", ini: "pager", kind: text, field: &c.Pager, fallback: "less"},
		{name: "DEFAULT_ASK_VAULT_PASS", env: "ASK_VAULT_PASS", ini: "ask_vault_pass", kind: flag, field: &c.AskVaultPass},
		{name: "HOST_PATTERN_MISMATCH", env: "HOST_PATTERN_MISMATCH", ini: "inventory.host_pattern_mismatch", kind: text, field: &c.HostPatternMismatch, fallback: "warning", choices: "warning error ignore"},
		{name: "TRANSFORM_INVALID_GROUP_CHARS", env: "TRANSFORM_INVALID_GROUP_CHARS", ini: "force_valid_group_names", kind: text, field: &c.TransformInvalidGroupChars, fallback: "never", choices: "never always ignore silently"},
		{name: "INVENTORY_UNPARSED_IS_FAILED", env: "INVENTORY_UNPARSED_FAILED", ini: "inventory.unparsed_is_failed", kind: flag, field: &c.UnparsedIsFailed},
		{name: "INVENTORY_ANY_UNPARSED_IS_FAILED", env: "INVENTORY_ANY_UNPARSED_IS_FAILED", ini: "inventory.any_unparsed_is_failed", kind: flag, field: &c.AnyUnparsedIsFailed},
		{name: "INVENTORY_UNPARSED_WARNING", env: "INVENTORY_UNPARSED_WARNING", ini: "inventory.inventory_unparsed_warning", kind: flag, field: &c.UnparsedWarning, fallback: "true"},
		{name: "LOCALHOST_WARNING", env: "LOCALHOST_WARNING", ini: "localhost_warning", kind: flag, field: &c.LocalhostWarning, fallback: "true"},
		{name: "INVENTORY_ENABLED", env: "INVENTORY_ENABLED", ini: "inventory.enable_plugins", kind: words, field: &c.InventoryPlugins, fallback: "host_list,script,auto,yaml,ini,toml"},
		{name: "INVENTORY_IGNORE_EXTS", env: "INVENTORY_IGNORE", ini: "inventory_ignore_extensions inventory.ignore_extensions", kind: words, field: &c.IgnoreExtensions, fallback: ".pyc,.pyo,.swp,.bak,~,.rpm,.md,.txt,.rst,.orig,.cfg,.retry"},
		{name: "INVENTORY_IGNORE_PATTERNS", env: "INVENTORY_IGNORE_REGEX", ini: "inventory_ignore_patterns inventory.ignore_patterns", kind: words, field: &c.IgnorePatterns},
		{name: "VARIABLE_PRECEDENCE", env: "PRECEDENCE", ini: "precedence", kind: words, field: &c.Precedence, fallback: "all_inventory,groups_inventory,all_plugins_inventory,all_plugins_play,groups_plugins_inventory,groups_plugins_play"},
	}
}

// forAgents lists the settings that take effect on hosts alone, which read them from Values.
func forAgents() []setting {
	settings := []setting{
		{name: "BECOME_ALLOW_SAME_USER", env: "BECOME_ALLOW_SAME_USER", ini: "privilege_escalation.become_allow_same_user", kind: flag, harmless: true},
		{name: catalog.FactsModulesSetting, env: "FACTS_MODULES", ini: "facts_modules", kind: words, harmless: true, fallback: "smart"},
		{name: "SUDO_CHDIR", env: "SUDO_CHDIR", ini: "sudo_become_plugin.chdir", kind: text, harmless: true},
	}
	for _, method := range []string{"sudo", "su", "doas"} {
		prefix := strings.ToUpper(method)
		section := method + "_become_plugin"
		settings = append(settings,
			setting{name: prefix + "_EXE", env: prefix + "_EXE", ini: section + ".executable", kind: text, harmless: true},
			setting{name: prefix + "_FLAGS", env: prefix + "_FLAGS", ini: section + ".flags", kind: text, harmless: true})
	}
	return settings
}

// others lists settings that take no effect. Unless it is harmless, a value
// other than the default gets a warning.
func others() []setting {
	return []setting{
		{name: "HOST_KEY_CHECKING", env: "HOST_KEY_CHECKING", ini: "host_key_checking", kind: flag, harmless: true, fallback: "true"},
		{name: "ANSIBLE_PIPELINING", env: "PIPELINING", ini: "pipelining connection.pipelining", kind: flag, harmless: true},
		{name: "DEFAULT_TIMEOUT", env: "TIMEOUT", ini: "timeout", kind: number, harmless: true, fallback: "10"},
		{name: "DEFAULT_REMOTE_PORT", env: "REMOTE_PORT", ini: "remote_port", kind: text, harmless: true},
		{name: "DEFAULT_PRIVATE_KEY_FILE", env: "PRIVATE_KEY_FILE", ini: "private_key_file", kind: path, harmless: true},
		{name: "DEFAULT_ASK_PASS", env: "ASK_PASS", ini: "ask_pass", kind: flag, harmless: true},
		{name: "DEFAULT_BECOME_ASK_PASS", env: "BECOME_ASK_PASS", ini: "privilege_escalation.become_ask_pass", kind: flag, harmless: true},
		{name: "DEFAULT_LOCAL_TMP", env: "LOCAL_TEMP", ini: "local_tmp", kind: path, harmless: true, fallback: "$HOME/tmp"},
		{name: "ANSIBLE_NOCOWS", env: "NOCOWS", ini: "nocows", kind: flag, harmless: true},
		{name: "ACTION_WARNINGS", env: "ACTION_WARNINGS", ini: "action_warnings", kind: flag, harmless: true, fallback: "true"},
		{name: "SYSTEM_WARNINGS", env: "SYSTEM_WARNINGS", ini: "system_warnings", kind: flag, harmless: true, fallback: "true"},
		{name: "DEFAULT_NO_TARGET_SYSLOG", env: "NO_TARGET_SYSLOG", ini: "no_target_syslog", kind: flag, harmless: true},
		{name: "DEFAULT_JINJA2_NATIVE", env: "JINJA2_NATIVE", ini: "jinja2_native", kind: flag, harmless: true, fallback: "true"},
		{name: "REMOTE_TMP", env: "REMOTE_TMP", ini: "remote_tmp", kind: text, harmless: true, fallback: "~/.ansible/tmp"},
		{name: "RETRY_FILES_SAVE_PATH", env: "RETRY_FILES_SAVE_PATH", ini: "retry_files_save_path", kind: path, harmless: true},
		{name: "CACHE_PLUGIN_CONNECTION", env: "CACHE_PLUGIN_CONNECTION", ini: "fact_caching_connection", kind: text, harmless: true},
		{name: "RETRY_FILES_ENABLED", env: "RETRY_FILES_ENABLED", ini: "retry_files_enabled", kind: flag},
		{name: "DEFAULT_EXECUTABLE", env: "EXECUTABLE", ini: "executable", kind: text, fallback: "/bin/sh"},
		{name: "DEFAULT_KEEP_REMOTE_FILES", env: "KEEP_REMOTE_FILES", ini: "keep_remote_files", kind: flag},
		{name: "DEFAULT_DEBUG", env: "DEBUG", ini: "debug", kind: flag},
		{name: "DEFAULT_MODULE_NAME", ini: "module_name", kind: text, fallback: "command"},
		{name: "DEFAULT_UNDEFINED_VAR_BEHAVIOR", env: "ERROR_ON_UNDEFINED_VARS", ini: "error_on_undefined_vars", kind: flag, fallback: "true"},
		{name: "DEFAULT_NULL_REPRESENTATION", env: "NULL_REPRESENTATION", ini: "null_representation", kind: text},
		{name: "DEFAULT_SYSLOG_FACILITY", env: "SYSLOG_FACILITY", ini: "syslog_facility", kind: text, fallback: "LOG_USER"},
		{name: "DEFAULT_CONNECTION_PLUGIN_PATH", env: "CONNECTION_PLUGINS", ini: "connection_plugins", kind: colonPaths, fallback: plugins("connection")},
		{name: "DEFAULT_INVENTORY_PLUGIN_PATH", env: "INVENTORY_PLUGINS", ini: "inventory_plugins", kind: colonPaths, harmless: true, fallback: plugins("inventory")},
		{name: "DEFAULT_STRATEGY_PLUGIN_PATH", env: "STRATEGY_PLUGINS", ini: "strategy_plugins", kind: colonPaths, fallback: plugins("strategy")},
		{name: "PLAYBOOK_VARS_ROOT", env: "PLAYBOOK_VARS_ROOT", ini: "playbook_vars_root", kind: text, fallback: "top"},
		{name: "ALLOW_EMBEDDED_TEMPLATES", env: "ALLOW_EMBEDDED_TEMPLATES", ini: "allow_embedded_templates", kind: flag, fallback: "true"},
		{name: "INVALID_TASK_ATTRIBUTE_FAILED", env: "INVALID_TASK_ATTRIBUTE_FAILED", ini: "invalid_task_attribute_failed", kind: flag, fallback: "true"},
		{name: "MAX_FILE_SIZE_FOR_DIFF", env: "MAX_DIFF_SIZE", ini: "max_diff_size", kind: number, fallback: "104448"},
		{name: "SHOW_PER_HOST_START", env: "SHOW_PER_HOST_START", ini: "show_per_host_start", kind: flag},
		{name: "VERBOSE_TO_STDERR", env: "VERBOSE_TO_STDERR", ini: "verbose_to_stderr", kind: flag},
		{name: "DISPLAY_TRACEBACK", env: "DISPLAY_TRACEBACK", ini: "display_traceback", kind: words, fallback: "never"},
	}
}

// irrelevant reports whether an option concerns only SSH, another of Ansible's
// programs, or an Ansible older than 2.19.
func irrelevant(section, key string) bool {
	switch section {
	case "ssh_connection", "paramiko_connection", "persistent_connection", "connection", "netconf_connection", "accelerate", "galaxy":
		return true
	}
	switch key {
	case "cache", "cache_plugin", "cache_connection", "cache_prefix", "cache_timeout", "run_vars_plugins":
		// Ansible's own code reads these, where it runs an inventory or vars plugin.
		return true
	case "system_tmpdirs", "allow_world_readable_tmpfiles", "common_remote_group", "module_compression",
		"internal_poll_interval", "connection_password_file", "become_password_file", "agnostic_become_prompt",
		"cow_selection", "cowpath", "cowsay_enabled_stencils", "devel_warning",
		"collections_scan_sys_path", "collections_on_ansible_version_mismatch",
		"command_warnings", "callback_whitelist", "cow_whitelist", "hostfile", "collections_paths", "sudo_user", "sudo_flags", "ask_sudo_pass",
		"gather_subset", "gather_timeout", "fact_path", "module_lang", "module_set_locale", "squash_actions", "string_conversion_action":
		return true
	}
	return strings.HasPrefix(section, "galaxy_server.")
}
