package main

import (
	"github.com/spf13/cobra"

	"github.com/a2agate/a2agate/trust/sign/keydir"
)

const defaultKeyDir = "a2agate-keys"

func newKeysCommand() *cobra.Command {
	keys := &cobra.Command{
		Use:   "keys",
		Short: "Make and rotate the keys that an agent signs with",
		Long: `Make and rotate the keys that an agent signs with. They are kept in one folder,
which "a2agate proxy" reads. A private key has mode 0600, and is never overwritten.`,
	}
	return withSubcommands(keys, newKeysInitCommand(), newKeysRotateCommand(), newKeysCSRCommand())
}

func newKeysInitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "init --issuer NAME",
		Short:   "Make a root, a seal key under it, and a card key",
		Example: "  a2agate keys init --issuer signing.example.com",
	}
	addLifetimeFlag(cmd, writesKeys(cmd, keydir.Init))
	_ = cmd.MarkFlagRequired("issuer") // writesKeys defined it
	return cmd
}

func newKeysRotateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rotate",
		Short: "Replace the seal key, and keep the old one in the card for a while",
		Example: `  a2agate keys rotate
  a2agate keys rotate --after 10m   # several replicas
  a2agate keys rotate --keep 0      # the old key has leaked`,
	}
	var rotation keydir.Rotation
	var card bool
	addLifetimeFlag(cmd, writesKeys(cmd, func(dir string, options keydir.Options) ([]keydir.File, error) {
		if card {
			return keydir.RotateCard(dir, options)
		}
		return keydir.Rotate(dir, options, rotation)
	}))
	flags := cmd.Flags()
	flags.DurationVar(&rotation.Keep, "keep", keydir.DefaultKeep, "how long the old key stays in the card, so that its results still verify")
	flags.DurationVar(&rotation.After, "after", 0, "declare the new key for this long before sealing with it")
	flags.StringVar(&rotation.RootKey, "root-key", "", "the root's private key `file`, if it isn't in the folder")
	flags.BoolVar(&card, "card", false, "add a second card key instead")
	for _, sealOnly := range []string{"keep", "after", "root-key", "lifetime", "issuer"} {
		cmd.MarkFlagsMutuallyExclusive("card", sealOnly)
	}
	return cmd
}

func newKeysCSRCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "csr",
		Short:   "Make a seal key, and a request for an outside authority to certify it",
		Example: "  a2agate keys csr --issuer signing.example.com",
	}
	writesKeys(cmd, keydir.Request)
	return cmd
}

// writesKeys gives cmd the flags that every new key has, and has it run write and
// list the files.
func writesKeys(cmd *cobra.Command, write func(string, keydir.Options) ([]keydir.File, error)) *keydir.Options {
	var options keydir.Options
	flags, algorithm := cmd.Flags(), newChoice("", "ES256", "ES384", "EdDSA", "RS256")
	dir := flags.String("keys", defaultKeyDir, "the key `folder`")
	flags.StringVar(&options.Issuer, "issuer", "", "the DNS `name` that results are sealed in, which needn't be the agent's host")
	flags.Var(algorithm, "algorithm", "the kind of key (default: as the last seal key, or ES256)")
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		options.Algorithm = algorithm.value
		files, err := write(*dir, options)
		if err != nil {
			return usagef("%w", err)
		}
		return report(cmd, map[string][]keydir.File{"files": files}, func(w *textWriter) {
			for _, file := range files {
				label := "Public"
				if file.Private {
					label = "Private"
				}
				w.field(label, file.Path+" ("+file.Purpose+")")
			}
		})
	}
	return &options
}

func addLifetimeFlag(cmd *cobra.Command, options *keydir.Options) {
	cmd.Flags().DurationVar(&options.Lifetime, "lifetime", keydir.DefaultLifetime, "how long the seal key's certificate lasts")
}
