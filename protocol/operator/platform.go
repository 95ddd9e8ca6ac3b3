package operator

// PlatformFacts lists the facts, without their prefix, that say which system a host runs.
func PlatformFacts() []string { return []string{"system", "os_family", "distribution", "pkg_mgr"} }
