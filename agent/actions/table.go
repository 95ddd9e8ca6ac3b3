package actions

// For returns the action of a module, given its full name, or nil if the module
// is called directly.
func For(name string) Action {
	switch name { //nolint:gocritic // the table
	}
	return nil
}
