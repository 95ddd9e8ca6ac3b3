// Package span tests plays that span hosts, with the real programs and enrolled agents.
package span
