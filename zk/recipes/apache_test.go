//go:build interop

package recipes_test

import "example.com/warren/test/harness"

func init() {
	servers = append(servers, &server{name: "apache", start: func() (string, func()) {
		ensemble := must(harness.Launch(harness.Apache, harness.Options{Config: []string{"forceSync=no"}}))
		return ensemble.ConnectString(), func() { check(ensemble.Close()) }
	}})
}
