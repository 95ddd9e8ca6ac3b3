// Package layout tests the rules that hold between the project's packages.
package layout
