// Package foreign tests the modules and plugins that a project brings with it.
package foreign
