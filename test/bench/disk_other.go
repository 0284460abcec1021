//go:build !linux

package main

import "errors"

func checkDisk(string) error {
	return errors.New("this comparison reads /proc, so it needs Linux; `warren bench` runs anywhere")
}
