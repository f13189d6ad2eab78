from warmgate.cli.main import main

raise SystemExit(main())
