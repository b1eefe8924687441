import accounts.validators
import django.core.validators
import django.db.models.deletion
import routing.models.providers
import routing.prices
import routing.validators
from django.db import migrations, models


class Migration(migrations.Migration):

    initial = True

    dependencies = [
        ('accounts', '0001_initial'),
    ]

    operations = [
        migrations.CreateModel(
            name='Model',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=200, unique=True, validators=[django.core.validators.RegexValidator('\\A[!-~]+\\Z', 'Use ASCII letters, digits and punctuation, with no spaces.')])),
                ('aliases', models.JSONField(blank=True, default=list, help_text='Other names or patterns, such as ["claude-*"].', validators=[accounts.validators.list_of_text])),
                ('fallbacks', models.JSONField(blank=True, default=list, help_text='Models to try, in order, when this one fails.', validators=[accounts.validators.list_of_text])),
                ('accepted_request_formats', models.JSONField(blank=True, default=list, help_text='Default: all four.', validators=[routing.validators.list_of_formats])),
                ('lifecycle', models.CharField(choices=[('active', 'Active'), ('deprecated', 'Deprecated'), ('retired', 'Retired')], default='active', max_length=12)),
                ('successor', models.CharField(blank=True, help_text='The model to use once this one is deprecated.', max_length=200)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
            ],
            options={
                'ordering': ['name'],
            },
        ),
        migrations.CreateModel(
            name='Conversation',
            fields=[
                ('id', models.CharField(max_length=40, primary_key=True, serialize=False)),
                ('metadata', models.BinaryField()),
                ('size', models.PositiveBigIntegerField(default=0)),
                ('created_at', models.DateTimeField(auto_now_add=True)),
                ('expires_at', models.DateTimeField(db_index=True)),
                ('tenant', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to='accounts.tenant')),
            ],
        ),
        migrations.CreateModel(
            name='ConversationItem',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('item_id', models.CharField(db_index=True, max_length=200)),
                ('content', models.BinaryField()),
                ('conversation', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='items', to='routing.conversation')),
            ],
        ),
        migrations.CreateModel(
            name='Provider',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('name', models.CharField(max_length=100, unique=True)),
                ('preset', models.CharField(blank=True, choices=routing.models.providers.preset_choices, max_length=40)),
                ('base_url', models.CharField(blank=True, help_text="Default: the preset's.", max_length=500, validators=[routing.validators.base_url], verbose_name='base URL')),
                ('formats', models.JSONField(blank=True, default=list, help_text="Default: the preset's.", validators=[routing.validators.list_of_formats])),
                ('region', models.CharField(blank=True, help_text='On Bedrock and Vertex.', max_length=40, validators=[django.core.validators.RegexValidator('\\A[A-Za-z0-9-]+\\Z', 'Use letters, digits and hyphens.')])),
                ('project', models.CharField(blank=True, help_text="Vertex's project, or the Azure resource's name.", max_length=64, validators=[django.core.validators.RegexValidator('\\A[A-Za-z0-9-]+\\Z', 'Use letters, digits and hyphens.')])),
                ('encrypted_key', models.TextField(blank=True, editable=False)),
                ('allowed_fields', models.JSONField(blank=True, default=list, help_text='Guarded request fields that callers may send it, such as ["service_tier"].', validators=[accounts.validators.list_of_text])),
                ('dedicated_to', models.ForeignKey(blank=True, help_text='Only this tenant uses the provider, and may name files and other things that it holds.', null=True, on_delete=django.db.models.deletion.PROTECT, to='accounts.tenant')),
            ],
            options={
                'ordering': ['name'],
            },
        ),
        migrations.CreateModel(
            name='StoredResponse',
            fields=[
                ('id', models.CharField(max_length=40, primary_key=True, serialize=False)),
                ('parent_id', models.CharField(blank=True, max_length=40)),
                ('status', models.CharField(max_length=12)),
                ('issuer', models.CharField(blank=True, max_length=400)),
                ('upstream_id', models.CharField(blank=True, max_length=200)),
                ('items', models.BinaryField()),
                ('head', models.BinaryField()),
                ('job', models.BinaryField(default=b'')),
                ('alive_until', models.DateTimeField(null=True)),
                ('expires_at', models.DateTimeField(db_index=True)),
                ('tenant', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to='accounts.tenant')),
            ],
        ),
        migrations.CreateModel(
            name='OutputItem',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('item_id', models.CharField(db_index=True, max_length=200)),
                ('response', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to='routing.storedresponse')),
            ],
        ),
        migrations.CreateModel(
            name='KeptState',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('call_id', models.CharField(max_length=64)),
                ('token', models.TextField()),
                ('expires_at', models.DateTimeField(db_index=True)),
                ('tenant', models.ForeignKey(db_index=False, on_delete=django.db.models.deletion.CASCADE, to='accounts.tenant')),
            ],
            options={
                'constraints': [models.UniqueConstraint(fields=('tenant', 'call_id'), name='one_state_per_call')],
            },
        ),
        migrations.CreateModel(
            name='Deployment',
            fields=[
                ('id', models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name='ID')),
                ('requests_per_minute', models.PositiveIntegerField(blank=True, null=True, validators=[django.core.validators.MinValueValidator(1)])),
                ('tokens_per_minute', models.PositiveIntegerField(blank=True, null=True, validators=[django.core.validators.MinValueValidator(1)])),
                ('concurrent_requests', models.PositiveIntegerField(blank=True, null=True, validators=[django.core.validators.MinValueValidator(1)])),
                ('upstream_model', models.CharField(help_text="The provider's name for the model.", max_length=200)),
                ('priority', models.IntegerField(default=0, help_text='Lower goes first.')),
                ('weight', models.PositiveIntegerField(default=1, validators=[django.core.validators.MinValueValidator(1)])),
                ('disabled', models.BooleanField(default=False)),
                ('capabilities', models.JSONField(blank=True, default=dict, help_text='Overrides of what the preset and the probe say, such as {"images": false}.', validators=[routing.validators.known_capabilities])),
                ('probed', models.JSONField(blank=True, default=dict, editable=False)),
                ('pricing', models.JSONField(blank=True, default=dict, help_text='USD for a million tokens, such as {"input": "0.2", "output": "0.8"}. Default: the list price.', validators=[routing.prices.valid_pricing])),
                ('connect_timeout', models.FloatField(default=5, help_text='Seconds.', validators=[routing.validators.timeout])),
                ('read_timeout', models.FloatField(default=600, help_text='Seconds of silence before a call is given up.', validators=[routing.validators.timeout])),
                ('retry_after_timeout', models.BooleanField(default=False, help_text='A call that timed out may have been generated and billed, so this is off by default.')),
                ('model', models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, related_name='deployments', to='routing.model')),
                ('provider', models.ForeignKey(on_delete=django.db.models.deletion.PROTECT, related_name='deployments', to='routing.provider')),
            ],
            options={
                'ordering': ['model__name', 'priority', 'pk'],
                'constraints': [models.UniqueConstraint(fields=('model', 'provider', 'upstream_model'), name='distinct_deployments')],
            },
        ),
        migrations.AddIndex(
            model_name='storedresponse',
            index=models.Index(condition=models.Q(('alive_until__isnull', False)), fields=['tenant', 'alive_until'], name='running_responses'),
        ),
    ]
