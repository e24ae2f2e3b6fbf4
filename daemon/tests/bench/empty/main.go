// Command empty is the floor for starting a Go program.
package main

func main() {}
