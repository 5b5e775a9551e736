// Package check is what the checks of trust share: a failure and its code, the
// levels, the limits, and how another party's text is read and quoted. It decides
// nothing, does no I/O, and imports only jsonval, limit and origin.
package check
