// Command dockerfile puts a Dockerfile through BuildKit's front end and its build checks, with no engine and no
// registry. If there is no warning, it prints the configuration of the image as JSON.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/moby/buildkit/client/llb/sourceresolver"
	"github.com/moby/buildkit/frontend/dockerfile/dockerfile2llb"
	"github.com/moby/buildkit/frontend/dockerfile/parser"
	"github.com/opencontainers/go-digest"
	specs "github.com/opencontainers/image-spec/specs-go/v1"
)

var platform = specs.Platform{OS: "linux", Architecture: "amd64"}

// blankImages takes each base image to be one that sets nothing, so the result is what the Dockerfile itself says.
type blankImages struct{}

func (blankImages) ResolveImageConfig(_ context.Context, ref string, _ sourceresolver.Opt) (string, digest.Digest, []byte, error) {
	config, err := json.Marshal(map[string]any{
		"os":           platform.OS,
		"architecture": platform.Architecture,
		// Without a layer, BuildKit would take it for `scratch`.
		"rootfs": map[string]any{"type": "layers", "diff_ids": []digest.Digest{digest.FromString(ref)}},
	})
	return ref, "", config, err
}

func check(path string) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var warnings []error
	result, err := dockerfile2llb.Dockerfile2LLB(context.Background(), text, dockerfile2llb.ConvertOpt{
		MetaResolver:   blankImages{},
		TargetPlatform: &platform,
		AllStages:      true,
		Warn: func(rule, _, _, detail string, location []parser.Range) {
			place := path
			if len(location) > 0 {
				place = fmt.Sprintf("%s:%d", path, location[0].Start.Line)
			}
			warnings = append(warnings, fmt.Errorf("%s: %s: %s", place, rule, detail))
		},
	})
	if err := errors.Join(append(warnings, err)...); err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(result.Image.Config)
}

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: dockerfile FILE")
		os.Exit(2)
	}
	if err := check(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
