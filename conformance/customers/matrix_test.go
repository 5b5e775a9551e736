// The race detector would triple the time, and the proxy's own tests run under it.
//go:build !race

package customers_test

import "testing"

func TestNoCustomerNoticesTheProxy(t *testing.T) {
	compare(t, startServers(t), startCustomers(t))
}
