from pfmhr_cli.main import main

raise SystemExit(main())
