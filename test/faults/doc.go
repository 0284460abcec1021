// Package faults kills, stops and partitions real processes of Warren, and fills
// and damages their disks. Its tests need the build tag faults, and those that
// mount a file system need Linux with user namespaces.
//
// WARREN_FAULTS_TIME, such as 10m, repeats the history test for that long, and
// WARREN_FAULTS_SEED repeats an order of faults.
package faults
